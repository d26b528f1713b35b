import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, relative } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { findExecutable } from "../../platform/process/find-executable.js";

it("finds only an executable file in an absolute folder of PATH", () => {
  const root = mkdtempSync(join(tmpdir(), "fabric-path-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const folder of ["relative", "plain", "folder/tool", "good"]) mkdirSync(join(root, folder), { recursive: true });
  writeFileSync(join(root, "relative/tool"), "", { mode: 0o755 });
  writeFileSync(join(root, "plain/tool"), "", { mode: 0o644 });
  writeFileSync(join(root, "good/tool"), "", { mode: 0o755 });
  const skipped = [relative(".", join(root, "relative")), "", join(root, "plain"), join(root, "folder")];
  const find = (folders) => findExecutable("tool", { PATH: folders.join(delimiter) });
  expect(find(skipped)).toBeUndefined();
  expect(find([...skipped, join(root, "good")])).toBe(join(root, "good/tool"));
  expect(findExecutable(join(root, "good/tool"), {})).toBe(join(root, "good/tool"));
});
