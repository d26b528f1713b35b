import { randomBytes } from "node:crypto";
import { accessSync, constants, existsSync, mkdirSync, realpathSync, statfsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { errorCode, errorMessage, FabricError } from "../../guest-types/errors.js";
import { KiB } from "../../guest-types/limits.js";
import { DISK_FULL, QUOTA_USED } from "../../platform/fs/out-of-space.js";
import { folderKey, realLocation } from "../../platform/fs/paths.js";
import { Owners } from "../../platform/locks/owners.js";
import { PathLocks } from "../../platform/locks/path-locks.js";

const FULL = { reason: DISK_FULL, remedy: "make room" };
const FAULTS: Record<string, typeof FULL> = {
  ENOSPC: FULL,
  SQLITE_FULL: FULL,
  EDQUOT: { reason: QUOTA_USED, remedy: "make room" },
  EROFS: { reason: "its file system is read-only", remedy: "make it writable" },
  EACCES: { reason: "this user may not write there", remedy: "change its permissions" },
};
/** SQLite needs this much free space even to read. */
const MIN_FREE_BYTES = 64 * KiB;

/** The suffix of the folder beside `outputs` for output that may hold another project's text. */
export const FOREIGN_OUTPUTS = "-outside";

export function outputsFolder(home: string, workspace: string): string {
  return join(home, "outputs", folderKey(workspace));
}

/** The folder with MCP servers' OAuth tokens, and the live views' tokens and questions. No approval opens it to a program. */
export function credentialsFolder(home: string): string {
  return join(home, "credentials");
}

/** Fabric's private folder, as seen from one workspace. Nothing is created until it is needed. */
export class Home {
  readonly path: string;
  /** Holds the journal and the snapshots. It is `path`, except for a worker's attempt, which has its own. */
  readonly recordsFolder: string;
  /** The workspace's real path. */
  readonly workspace: string;
  readonly workspaceKey: string;
  /** The folder for output that is too long to return. A file there needs the same approvals as its run's result. */
  readonly outputs: string;
  /** The paths that `outputPath` has given out. */
  readonly ownOutputs = new Set<string>();
  /** Tells which of the Fabrics that share this home are alive. */
  readonly owners: Owners;
  readonly locks: PathLocks;

  constructor({ home, cwd = ".", attempt }: { home?: string; cwd?: string; attempt?: { recordsFolder: string } }) {
    if (!existsSync(cwd) || !statSync(cwd).isDirectory()) {
      throw new FabricError("invalid_config", `The workspace ${resolve(cwd)} is not a folder.`);
    }
    this.workspace = realpathSync.native(cwd);
    this.path = resolve(home ?? (process.env.FABRIC_EXEC_HOME || join(homedir(), ".fabric-exec")));
    try {
      this.path = realLocation(this.path);
    } catch {
      // Reads work without a home. The first operation that needs it reports the error.
    }
    this.recordsFolder = attempt?.recordsFolder ?? this.path;
    this.workspaceKey = folderKey(this.workspace);
    this.outputs = outputsFolder(this.path, this.workspace);
    this.owners = new Owners(join(this.path, "locks"));
    this.locks = new PathLocks(this.owners, (error) => {
      const { reason, remedy } = this.explain(error);
      return new FabricError("journal_unavailable", `The folder ${this.owners.folder} cannot be used: ${reason}.`, {
        hint: `Without it no file is changed. The user can ${remedy}, or choose another folder with FABRIC_EXEC_HOME.`,
      });
    });
  }

  /** Releases this Fabric's locks. Runs that it still owns count as interrupted from then on. */
  close(): void {
    this.locks.close();
    this.owners.close();
  }

  /** Creates a folder in the home if it is missing, and returns its path. */
  folder(...names: string[]): string {
    const folder = join(this.path, ...names);
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    return folder;
  }

  /** Why something could not be written here, if the disk or a permission is the cause. SQLite's errors seldom say. */
  fault(error: unknown): { reason: string; remedy: string } | undefined {
    let folder = this.path;
    while (!existsSync(folder)) folder = dirname(folder);
    try {
      accessSync(folder, constants.W_OK);
      const { bavail, bsize, files, ffree } = statfsSync(folder);
      const isFull = bavail * bsize < MIN_FREE_BYTES || (files > 0 && ffree === 0);
      return FAULTS[errorCode(error)] ?? (isFull ? FULL : undefined);
    } catch (accessError) {
      return FAULTS[errorCode(accessError)];
    }
  }

  /** Like `fault`, but falls back to the error's message. */
  explain(error: unknown): { reason: string; remedy: string } {
    return this.fault(error) ?? { reason: errorMessage(error), remedy: "mend this" };
  }

  /** Output that may hold another project's text goes beside `outputs`, where reading it counts as outside. */
  outputPath(runId: string, isForeign = false): string {
    const folder = this.folder("outputs", this.workspaceKey + (isForeign ? FOREIGN_OUTPUTS : ""));
    const path = join(folder, `${runId}-${randomBytes(3).toString("hex")}.txt`);
    this.ownOutputs.add(path);
    return path;
  }
}
