import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, it } from "vitest";
import { ROOT } from "./support/project.js";

/** The folder that a file counts as part of. Each provider is one of its own. */
function unitOf(path) {
  const [top, second] = path.split("/");
  return top === "providers" ? `${top}/${second}` : top;
}

function faultOf(file, specifier) {
  if (specifier.startsWith("@earendil-works/")) return file.startsWith("host/pi-extension/") ? undefined : "imports Pi";
  if (!specifier.startsWith("."))
    return unitOf(file) === "guest-types" && specifier.startsWith("node:") ? "is not pure" : undefined;
  const [from, to] = [unitOf(file), unitOf(join(dirname(file), specifier))];
  const isShared = to === "guest-types" || (to === "platform" && from !== "guest-types");
  return from === to || from === "host" || isShared ? undefined : `imports ${to}`;
}

it("imports go one way", () => {
  const files = ["guest-types", "platform", "kernel", "providers", "host"].flatMap((top) =>
    readdirSync(join(ROOT, top), { recursive: true })
      .filter((name) => name.endsWith(".ts"))
      .map((name) => `${top}/${name}`),
  );
  const imports = files.flatMap((file) =>
    Array.from(
      readFileSync(join(ROOT, file), "utf8").matchAll(/(?:\bfrom |^import |\bimport\()"([^"]+)"/gm),
      ([, specifier]) => [file, specifier],
    ),
  );
  expect(imports.length).toBeGreaterThan(files.length);
  expect(
    imports.flatMap(([file, specifier]) => (faultOf(file, specifier) ? `${file} ${faultOf(file, specifier)}` : [])),
  ).toEqual([]);
});

it.each([
  ["kernel/a.ts", "../providers/pi/index.js"],
  ["providers/pi/a.ts", "../tools/index.js"],
  ["providers/pi/a.ts", "../../kernel/orphans.js"],
  ["guest-types/a.ts", "../host/fabric.js"],
  ["guest-types/a.ts", "node:fs"],
  ["platform/fs/a.ts", "../../providers/pi/index.js"],
  ["host/wiring/fabric.ts", "@earendil-works/pi-coding-agent"],
])("%s may not import %s", (file, specifier) => {
  expect(faultOf(file, specifier)).toBeDefined();
});
