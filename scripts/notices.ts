import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";

/** The licence texts of packages that hold none, in scripts/licenses. */
const SUPPLIED: Record<string, string[]> = { pyodide: ["pyodide.txt", "MPL-2.0.txt", "python.txt"] };

/** The licences of the packages that these bundled files come from. */
export async function thirdPartyNotices(bundledFiles: string[]): Promise<string> {
  const folders = new Set(bundledFiles.flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []));
  const notices = [...folders].sort().map(async (folder) => {
    const { name, version, license } = JSON.parse(await readFile(join(folder, "package.json"), "utf8"));
    const files = (await readdir(folder)).filter((file) => /^(?:licen[cs]e|notice)/i.test(file));
    const supplied = (SUPPLIED[name] ?? []).map((file) => join("scripts/licenses", file));
    const paths = [...files.map((file) => join(folder, file)), ...supplied];
    const texts = await Promise.all(paths.map((path) => readFile(path, "utf8")));
    return [`${name} ${version} (${license})`, ...texts].join("\n\n");
  });
  return (await Promise.all(notices)).join(`\n\n${"=".repeat(80)}\n\n`);
}
