// Finds the folders where Pi keeps conversations, from Pi's variables and settings.
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { errorCode } from "../../../guest-types/errors.js";
import { readSmallFile } from "../../../platform/fs/small-file.js";
import type { Gaps } from "../gaps.js";
import type { RequestContext } from "../protocol.js";

function withHome(path: string): string {
  return path.replace(/^~(?=$|[/\\])/, homedir);
}

export function piEnvironment(): RequestContext["piEnvironment"] {
  const { PI_CODING_AGENT_DIR: agentDir, PI_CODING_AGENT_SESSION_DIR: sessionDir } = process.env;
  return { agentDir: resolve(withHome(agentDir || "~/.pi/agent")), sessionDir };
}

function sessionDirSetting(folder: string, gaps: Gaps | undefined): unknown {
  const file = join(folder, "settings.json");
  try {
    return JSON.parse(readSmallFile(file)?.toString().trimStart() ?? "{}").sessionDir;
  } catch (error) {
    // Pi, too, goes on without settings that it cannot read.
    if (errorCode(error) === "unreadable_file") gaps?.add("unreadable", file);
    return undefined;
  }
}

interface PiFolders {
  /** The folder that holds a subfolder for each project. */
  root: string;
  /** The folders that may hold this project's conversations. Overridden settings count too, since they may once have applied. */
  own: string[];
}

export function piFolders(
  { workspace, conversation, piEnvironment: { agentDir, sessionDir } }: RequestContext,
  gaps?: Gaps,
): PiFolders {
  const root = join(agentDir, "sessions");
  const named = [
    join(root, `--${workspace.replace(/^[/\\]/, "").replace(/[/\\:]/g, "-")}--`),
    conversation.folder,
    conversation.file && dirname(conversation.file),
    sessionDir,
    sessionDirSetting(join(workspace, ".pi"), gaps),
    sessionDirSetting(agentDir, gaps),
  ];
  const own = named.flatMap((path) => (typeof path === "string" && path ? [resolve(workspace, withHome(path))] : []));
  return { root, own: [...new Set(own)] };
}
