import { existsSync } from "node:fs";
import { readdir, readFile } from "node:fs/promises";
import { join, resolve } from "node:path";

/** The licence texts of packages that hold none, in scripts/licenses. */
const SUPPLIED: Record<string, string[]> = { pyodide: ["pyodide.txt", "MPL-2.0.txt", "python.txt"] };

const PACKAGE_FOLDER = /^.*node_modules[\\/](?:@[^\\/]+[\\/])?[^\\/]+/;

/** The licences of the packages that these bundled files come from. */
export async function thirdPartyNotices(bundledFiles: string[]): Promise<string> {
  // This package may itself be built inside a node_modules, beside its dependencies.
  const inputs = bundledFiles.filter((file) => existsSync(file)).map((file) => resolve(file));
  const folders = new Set(inputs.flatMap((path) => PACKAGE_FOLDER.exec(path) ?? []));
  folders.delete(resolve());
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
