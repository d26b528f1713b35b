// While a file is written in place, `<home>/backups` has a backup of it. If its owner is dead, the file may be
// half written. Backups are kept outside the database, so that every run can look for them without opening it.
import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { open, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { errorCode, errorMessage, FabricError } from "../../guest-types/errors.js";
import type { Backup, Overwrite } from "../../guest-types/files/overwrite.js";
import { namesOrEmpty } from "../../platform/fs/folder-entries.js";
import { repairOverwrite } from "../../platform/fs/overwrite-file.js";
import { renameSync } from "../../platform/fs/rename.js";
import type { Home } from "../config/home.js";

const FOLDER = "backups";
const FORMAT_VERSION = 1;
/** Replaces the owner in the name of an abandoned backup. */
const NO_OWNER = "nobody";

/** A backup holds this header as one line of JSON, then the old content, then the new. */
interface Header extends Pick<Overwrite, "path" | "ino"> {
  version: number;
  sizes: [before: number, after: number];
}

function newPath(home: Home, owner: string): string {
  return join(home.path, FOLDER, `${encodeURIComponent(owner)}.${randomBytes(6).toString("hex")}`);
}

export async function writeDurably(file: string, folder: string, parts: Uint8Array[]): Promise<void> {
  const handle = await open(file, "wx", 0o600);
  await writeFile(handle, parts)
    .then(() => handle.datasync())
    .finally(() => handle.close());
  // Windows cannot sync a folder.
  if (process.platform === "win32") return;
  const parent = await open(folder);
  await parent.sync().finally(() => parent.close());
}

export async function backUp(home: Home, { path, ino, before, after }: Overwrite): Promise<Backup> {
  const header: Header = { version: FORMAT_VERSION, path, ino, sizes: [before.length, after.length] };
  const file = newPath(home, home.owners.self());
  const discard = (): void => rmSync(file, { force: true });
  try {
    await writeDurably(file, home.folder(FOLDER), [Buffer.from(`${JSON.stringify(header)}\n`), before, after]);
  } catch (error) {
    const { reason } = home.explain(error);
    if (existsSync(file)) discard();
    throw new FabricError("journal_unavailable", `${path} is as it was: it could not be backed up: ${reason}.`, {
      hint: `It must be written in place, which needs room for a backup in ${home.path}.`,
    });
  }
  return { discard, abandon: () => renameSync(file, newPath(home, NO_OWNER)) };
}

/** Returns undefined for an incomplete backup, whose file was therefore never touched. */
function parse(bytes: Buffer): Overwrite | undefined {
  const start = bytes.indexOf("\n") + 1;
  if (start === 0) return undefined;
  const { version, path, ino, sizes }: Header = JSON.parse(bytes.toString("utf8", 0, start));
  if (version !== FORMAT_VERSION) throw new Error("a newer fabric-exec wrote it");
  if (bytes.length !== start + sizes[0] + sizes[1]) return undefined;
  return { path, ino, before: bytes.subarray(start, start + sizes[0]), after: bytes.subarray(start + sizes[0]) };
}

function recover(home: Home, found: string): void {
  // The rename keeps two processes from repairing the same file.
  const claimed = newPath(home, home.owners.self());
  renameSync(found, claimed);
  try {
    const overwrite = parse(readFileSync(claimed));
    if (overwrite) repairOverwrite(overwrite);
  } catch (error) {
    // With these codes the file is gone, or something else is in its place.
    if (!["ENOENT", "ENOTDIR", "EISDIR", "ELOOP"].includes(errorCode(error))) {
      renameSync(claimed, found);
      throw error;
    }
  }
  rmSync(claimed);
}

/** Rolls back each interrupted in-place write. It is synchronous, so that no call can read such a file first. */
export function recoverOverwrites(home: Home, onTrouble: (error: unknown) => void): void {
  const folder = join(home.path, FOLDER);
  // Another user's backups cannot be listed, and are that user's to recover.
  for (const name of existsSync(folder) ? namesOrEmpty(folder) : []) {
    try {
      const owner = decodeURIComponent(name.slice(0, name.lastIndexOf(".")));
      if (owner === NO_OWNER || !home.owners.isAlive(owner)) recover(home, join(folder, name));
    } catch (error) {
      // With ENOENT, another process has claimed it.
      if (errorCode(error) !== "ENOENT")
        onTrouble(new Error(`The file named in ${join(folder, name)} may be half written: ${errorMessage(error)}.`));
    }
  }
}
