// The files that evidence and operations name.
import { hash } from "node:crypto";
import { isAbsolute, relative, resolve, sep } from "node:path";
import type { BuiltInContext } from "../../guest-types/built-in.js";
import { FabricError } from "../../guest-types/errors.js";
import { currentFile } from "../../platform/fs/change-file.js";
import { isAtOrBelow, lenientLocation } from "../../platform/fs/paths.js";
import { existingSpelling } from "../../platform/fs/spellings.js";
import { tryLstat } from "../../platform/fs/stats.js";

/** Gives the absolute path, or throws unless it is one that a transaction may name. */
export function locate(path: string, { cwd }: { cwd: string }): string {
  // A `pi.*` call takes the path for a file whose name has another kind of space, quote or accent, so that file is checked.
  const absolute = path.includes("\0") ? cwd : existingSpelling(resolve(cwd, path));
  const refusal = (fault: string, hint: string): FabricError =>
    new FabricError("invalid_arguments", `The path ${JSON.stringify(path)} ${fault}.`, { hint });
  if (isAbsolute(path) || absolute === cwd || !isAtOrBelow(absolute, cwd))
    throw refusal("does not name a file from the workspace", 'Give a relative path inside it, such as "src/a.ts".');
  if (relative(cwd, absolute).toLowerCase().split(sep).includes(".git"))
    throw refusal("is inside .git", "Name a file of the project.");
  const real = lenientLocation(absolute);
  if (real !== absolute) throw refusal("leads through a symlink", `Name the file itself: ${relative(cwd, real)}.`);
  return absolute;
}

/** The nested call applies the caller's rules on reading, and Pi's hooks. Unlike `pi.read`, it does not count as having seen the file. */
export async function contentOf(path: string, context: BuiltInContext): Promise<Buffer | undefined> {
  const exists = await context.call("pi.exists", { path: locate(path, context) });
  return exists ? (await currentFile(locate(path, context), path))?.bytes : undefined;
}

export function sha256Of(bytes: Buffer): string {
  return `sha256:${hash("sha256", bytes)}`;
}

/** A file that does not exist has no hash. */
export async function hashesOf(paths: string[], context: BuiltInContext): Promise<Map<string, string | undefined>> {
  const hashes = new Map<string, string | undefined>();
  for (const path of paths) {
    const file = tryLstat(locate(path, context))?.isFile() ? await currentFile(locate(path, context), path) : undefined;
    hashes.set(path, file && sha256Of(file.bytes));
  }
  return hashes;
}

/** Line endings do not count, and a byte order mark selects UTF-16. */
export function containsText(bytes: Buffer, literal: string): boolean {
  const encoding = { fffe: "utf-16le", feff: "utf-16be" }[bytes.toString("hex", 0, 2)] ?? "utf-8";
  const plain = (text: string): string => text.replaceAll("\r\n", "\n");
  return plain(new TextDecoder(encoding).decode(bytes)).includes(plain(literal));
}
