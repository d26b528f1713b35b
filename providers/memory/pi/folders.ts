// Where Pi keeps conversations, by its own variables and settings.
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import type { Standpoint } from "../protocol.js";

function withHome(path: string): string {
  return path.replace(/^~(?=$|[/\\])/, homedir);
}

export function piEnvironment(): Standpoint["piEnvironment"] {
  const { PI_CODING_AGENT_DIR: agentDir, PI_CODING_AGENT_SESSION_DIR: sessionDir } = process.env;
  return { agentDir: resolve(withHome(agentDir || "~/.pi/agent")), sessionDir };
}

function sessionDirSetting(folder: string): unknown {
  const file = join(folder, "settings.json");
  try {
    return existsSync(file) && JSON.parse(readFileSync(file, "utf8").trimStart()).sessionDir;
  } catch {
    // Pi, too, goes on without settings that it cannot read.
    return undefined;
  }
}

export interface PiFolders {
  /** Holds a folder for each project. */
  root: string;
  /** Those where this project's conversations may be. A setting that another overrides may once have been in force. */
  own: string[];
}

export function piFolders({ workspace, conversation, piEnvironment: { agentDir, sessionDir } }: Standpoint): PiFolders {
  const root = join(agentDir, "sessions");
  const named = [
    join(root, `--${workspace.replace(/^[/\\]/, "").replace(/[/\\:]/g, "-")}--`),
    conversation.folder,
    conversation.file && dirname(conversation.file),
    sessionDir,
    sessionDirSetting(join(workspace, ".pi")),
    sessionDirSetting(agentDir),
  ];
  const own = named.flatMap((path) => (typeof path === "string" && path ? [resolve(workspace, withHome(path))] : []));
  return { root, own: [...new Set(own)] };
}
