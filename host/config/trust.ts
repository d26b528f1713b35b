// Trust is in a project file's exact content, so it lapses when the file changes. It is kept in the home, where
// the project cannot reach it.
import { createHash } from "node:crypto";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { errorCode } from "../../guest-types/errors.js";
import { replaceFile } from "../../providers/pi/replace-file.js";
import type { Home } from "../home.js";
import { readIfPresent } from "./layers.js";

export const PROJECT_CONFIG = ".fabric-exec/config.json";
export const MCP_FILE = ".mcp.json";
export const PROJECT_AGENTS = ".pi/agents";
export const SHARED_PROMPT = "SYSTEM.md";
const FORMAT_VERSION = 1;

/** The names of the files in an `agents` folder that may hold a definition. */
export function definitionFiles(folder: string): string[] {
  try {
    return readdirSync(folder, { withFileTypes: true })
      .filter((entry) => !entry.isDirectory() && /^(?!\.|readme\.md$).*\.(?:md|ya?ml)$/i.test(entry.name))
      .map(({ name }) => name)
      .sort();
  } catch (error) {
    if (/^(?:ENOENT|ENOTDIR)$/.test(errorCode(error))) return [];
    throw error;
  }
}

/** The files of a project that can widen what it may do. */
function trustableFiles({ workspace }: Home): string[] {
  const agents = definitionFiles(join(workspace, PROJECT_AGENTS)).map((name) => `${PROJECT_AGENTS}/${name}`);
  return [PROJECT_CONFIG, MCP_FILE, ...agents, ...(agents.length > 0 ? [`.pi/${SHARED_PROMPT}`] : [])];
}

function digest(bytes: Buffer): string {
  return createHash("sha256").update(bytes).digest("hex");
}

/** One file for each workspace, so that processes which trust different projects never overwrite each other. */
function recordPath(home: Home): string {
  return join(home.path, "trust", `${home.workspaceKey}.json`);
}

/** A record that is damaged, or of another format, trusts nothing; `fabric-exec trust` writes it anew. */
export function isTrusted(home: Home, file: string, bytes: Buffer): boolean {
  try {
    const { version, files } = JSON.parse(`${readIfPresent(recordPath(home))}`);
    return version === FORMAT_VERSION && files[file] === digest(bytes);
  } catch {
    return false;
  }
}

/** Trusts the workspace's files as they are now, or none of them. Gives the files that are trusted. */
export async function setTrust(home: Home, trusted: boolean): Promise<string[]> {
  const files = (trusted ? trustableFiles(home) : []).flatMap((file) => {
    const bytes = readIfPresent(join(home.workspace, file));
    return bytes ? [[file, digest(bytes)] as const] : [];
  });
  home.folder("trust");
  const record = { version: FORMAT_VERSION, workspace: home.workspace, files: Object.fromEntries(files) };
  const replacing = statSync(recordPath(home), { throwIfNoEntry: false });
  await replaceFile(recordPath(home), Buffer.from(`${JSON.stringify(record, null, 2)}\n`), { replacing });
  return files.map(([file]) => file);
}
