import { createHash, randomBytes } from "node:crypto";
import { mkdirSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { FabricError } from "../guest-types/errors.js";
import { realLocation } from "../providers/pi/paths.js";

/** Fabric's private folder, as seen from one workspace. Nothing is created until it is needed. */
export class Home {
  readonly path: string;
  /** The workspace's real path. */
  readonly workspace: string;
  readonly workspaceKey: string;
  /** Where this workspace's runs save output that is too long to return. Its runs may read it unasked. */
  readonly outputs: string;
  /** The paths that `outputPath` has given out. */
  readonly ownOutputs = new Set<string>();

  constructor({ home, cwd = "." }: { home?: string; cwd?: string }) {
    if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) {
      throw new FabricError("invalid_config", `The workspace ${resolve(cwd)} is not a folder.`);
    }
    this.workspace = realpathSync.native(cwd);
    this.path = resolve(home ?? (process.env.FABRIC_EXEC_HOME || join(homedir(), ".fabric-exec")));
    try {
      this.path = realLocation(this.path);
    } catch {
      // Reads need no home. Whatever does need it says what is wrong with it.
    }
    this.workspaceKey = createHash("sha256").update(this.workspace).digest("hex").slice(0, 16);
    this.outputs = join(this.path, "outputs", this.workspaceKey);
  }

  /** Makes sure of a folder in the home, and gives its path. */
  folder(...names: string[]): string {
    const folder = join(this.path, ...names);
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    return folder;
  }

  outputPath(runId: string): string {
    const path = join(this.folder("outputs", this.workspaceKey), `${runId}-${randomBytes(3).toString("hex")}.txt`);
    this.ownOutputs.add(path);
    return path;
  }
}
