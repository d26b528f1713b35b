import { spawnSync } from "node:child_process";
import { chmodSync, lstatSync, mkdirSync, readdirSync, readFileSync, readlinkSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { writeFiles } from "./project.js";

/** Every path in a folder, with its mode and content. No symlink is followed. */
export function snapshot(folder, prefix = "") {
  const entries = readdirSync(folder).flatMap((name) => {
    const [path, key] = [join(folder, name), prefix + name];
    const stats = lstatSync(path);
    const mode = (stats.mode & 0o7777).toString(8);
    if (stats.isSymbolicLink()) return [[key, `-> ${readlinkSync(path)}`]];
    if (stats.isDirectory()) return [[key, `${mode}/`], ...Object.entries(snapshot(path, `${key}/`))];
    return [[key, `${mode} ${stats.isFile() ? readFileSync(path, "latin1") : "special"}`]];
  });
  return Object.fromEntries(entries);
}

/** A folder with one of each thing that an undo has to put back. */
export function mixedFolder(folder) {
  writeFiles(folder, { "run.sh": "echo", "sub/image": Buffer.from([0xff, 0, 0xfe]), "sub/blank": "" });
  mkdirSync(join(folder, "empty"));
  symlinkSync("sub", join(folder, "link"));
  symlinkSync("nowhere", join(folder, "dangling"));
  for (const [name, mode] of Object.entries({ "run.sh": 0o751, sub: 0o750, empty: 0o700 }))
    chmodSync(join(folder, name), mode);
}

/** Puts a tmpfs at `folder`, or skips the test. That takes root. */
export function mountDisk(folder, skip, options = "size=512k") {
  mkdirSync(folder, { recursive: true });
  skip(
    spawnSync("mount", ["-t", "tmpfs", "-o", options, "tmpfs", folder]).status !== 0,
    "this user may not mount such a tmpfs",
  );
  onTestFinished(() => void spawnSync("umount", ["--lazy", folder]));
}
