// Trust applies to a project file's exact content, so it lapses when the file changes. It is kept in the home, where
// the project cannot reach it.

import { createHash } from "node:crypto";
import { statSync } from "node:fs";
import { join, relative } from "node:path";
import { errorMessage } from "../../guest-types/errors.js";
import { folderKey, realLocation } from "../../platform/fs/paths.js";
import { replaceFile } from "../../platform/fs/replace-file.js";
import {
  CLAUDE_PROJECT_AGENTS,
  definitionFiles,
  PROJECT_AGENTS,
  SHARED_PROMPT,
} from "../../providers/agents/settings.js";
import { Home } from "./home.js";
import { readIfPresent } from "./layers.js";
import { PROJECT_CONFIG, projectFolders } from "./project-folders.js";

export const MCP_FILE = ".mcp.json";
const FORMAT_VERSION = 1;

interface TrustRecord {
  /** The digests by file. */
  files: Record<string, string>;
  /** The user has trusted the project, which may have no file that needs it. */
  trusted?: boolean;
}

/** The files of a project that can widen what it may do. */
function trustableFiles({ workspace }: Home): string[] {
  const filesIn = (folder: string): string[] =>
    definitionFiles(join(workspace, folder), folder === CLAUDE_PROJECT_AGENTS).map((name) => `${folder}/${name}`);
  const agents = filesIn(PROJECT_AGENTS);
  const sharedPrompt = agents.length > 0 ? [`.pi/${SHARED_PROMPT}`] : [];
  return [PROJECT_CONFIG, MCP_FILE, ...agents, ...sharedPrompt, ...filesIn(CLAUDE_PROJECT_AGENTS)];
}

function digest(bytes: Uint8Array | string): string {
  return createHash("sha256").update(bytes).digest("hex");
}

/** Each workspace has its own record, so that processes which trust different projects never overwrite each other's. */
function recordPath(home: Home, key = home.workspaceKey): string {
  return join(home.path, "trust", `${key}.json`);
}

/** A record that is damaged, or of another format, trusts nothing; `fabric-exec trust` writes it anew. */
function readRecord(home: Home, read = readIfPresent, key?: string): TrustRecord {
  try {
    const { version, files, trusted } = JSON.parse(read(recordPath(home, key))?.toString() ?? "{}");
    return version === FORMAT_VERSION ? { files: { ...files }, trusted } : { files: {} };
  } catch {
    return { files: {} };
  }
}

async function writeRecord(home: Home, trust: TrustRecord, key?: string): Promise<void> {
  home.folder("trust");
  const record = { version: FORMAT_VERSION, workspace: home.workspace, ...trust };
  const replacing = statSync(recordPath(home, key), { throwIfNoEntry: false });
  await replaceFile(recordPath(home, key), Buffer.from(`${JSON.stringify(record, null, 2)}\n`), { replacing });
}

/** Why the trust record cannot be read, as a sentence that names it. Empty if it can be, or if there is none. */
export function faultOfRecord(home: Home): string {
  try {
    readIfPresent(recordPath(home));
    return "";
  } catch (error) {
    return errorMessage(error);
  }
}

export function isTrusted(home: Home, file: string, bytes: Uint8Array, read = readIfPresent): boolean {
  return readRecord(home, read).files[file] === digest(bytes);
}

/** A component's module has a record of its own, since the user's config may load it in every workspace. */
function moduleKey(module: string): string {
  return `module-${folderKey(realLocation(module))}`;
}

/** `code` is the module with all that it imports. */
export function isModuleTrusted(home: Home, module: string, code: string): boolean {
  return readRecord(home, readIfPresent, moduleKey(module)).files[realLocation(module)] === digest(code);
}

/** With no `code`, the trust is withdrawn. */
export function setModuleTrust(home: Home, module: string, code?: string): Promise<void> {
  const files = code === undefined ? {} : { [realLocation(module)]: digest(code) };
  return writeRecord(home, { files }, moduleKey(module));
}

function digestsOf({ workspace }: Home, files: string[]): Record<string, string> {
  return Object.fromEntries(
    files.flatMap((file) => {
      const bytes = readIfPresent(join(workspace, file));
      return bytes ? [[file, digest(bytes)]] : [];
    }),
  );
}

/** Whether the user has trusted the workspace, with its files as they are now. */
export function isProjectTrusted(home: Home): boolean {
  const { files, trusted = Object.keys(files).length > 0 } = readRecord(home);
  return trusted && Object.entries(digestsOf(home, trustableFiles(home))).every(([file, now]) => files[file] === now);
}

/**
 * Trusts the files that apply in the workspace as they are now, or none of them. Returns the trusted files' paths from
 * the workspace. A parent folder's config is recorded under that folder, so its trust is the same from every subfolder.
 */
export async function setTrust(home: Home, trusted: boolean): Promise<string[]> {
  const own = digestsOf(home, trusted ? trustableFiles(home) : []);
  await writeRecord(home, { files: own, trusted });
  const paths = Object.keys(own);
  for (const { path, mayWiden } of projectFolders(home.workspace)) {
    if (!mayWiden || path === home.workspace) continue;
    const parent = new Home({ home: home.path, cwd: path });
    const record = readRecord(parent);
    const { [PROJECT_CONFIG]: before, ...others } = record.files;
    const config = digestsOf(parent, trusted ? [PROJECT_CONFIG] : []);
    if (config[PROJECT_CONFIG] !== before) await writeRecord(parent, { ...record, files: { ...others, ...config } });
    if (config[PROJECT_CONFIG]) paths.push(relative(home.workspace, join(path, PROJECT_CONFIG)));
  }
  return paths;
}
