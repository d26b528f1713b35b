// Finds Pi's session files. It runs for every request, so it costs one `stat` for each file and little else.
import { readdirSync, realpathSync, type Stats, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { errorCode } from "../../../guest-types/errors.js";
import { tryOr } from "../../../platform/try-or.js";
import type { Gaps } from "../gaps.js";
import type { RequestContext } from "../protocol.js";
import { piFolders } from "./folders.js";

const UNREADABLE = -1;
/** File times are coarse, so a folder that has only just changed may change again and keep its time. */
const SETTLED_MS = 2500;

interface Contents {
  stamp: number;
  files: string[];
  folders: string[];
}

const settledFolders = new Map<string, Contents>();

export function isMissing(error: unknown): boolean {
  return /^(?:ENOENT|ENOTDIR)$/.test(errorCode(error));
}

export function realPath(path: string): string {
  return tryOr(() => realpathSync.native(path), path);
}

/** Returns the key under which a session file is listed. */
export function keyOfFile(workspace: string, file: string): string {
  const path = resolve(workspace, file);
  return join(realPath(dirname(path)), basename(path));
}

/** The change time, unlike the modification time, cannot be set back. The size tells apart writes within one tick. */
function stampOfStats({ ctimeMs, size }: Stats): number {
  return Math.round(ctimeMs * 1000) + size * 1021;
}

export function stampOf(file: string): number | undefined {
  try {
    const stats = statSync(file);
    return stats.isFile() ? stampOfStats(stats) : undefined;
  } catch (error) {
    return isMissing(error) ? undefined : UNREADABLE;
  }
}

function contentsOf(folder: string): Contents | undefined {
  const stats = statSync(folder, { throwIfNoEntry: false });
  if (!stats?.isDirectory()) return undefined;
  const known = settledFolders.get(folder);
  if (known?.stamp === stampOfStats(stats)) return known;
  const isSettled = Date.now() - stats.ctimeMs > SETTLED_MS;
  const contents: Contents = { stamp: stampOfStats(stats), files: [], folders: [] };
  for (const item of readdirSync(folder, { withFileTypes: true })) {
    const path = join(folder, item.name);
    if (item.name.endsWith(".jsonl")) contents.files.push(path);
    else if (!item.isFile()) contents.folders.push(item.isSymbolicLink() ? realPath(path) : path);
  }
  if (isSettled) settledFolders.set(folder, contents);
  return contents;
}

export function listFiles(context: RequestContext, gaps: Gaps, isGlobal: boolean): Map<string, number> {
  const { root, own } = piFolders(context, gaps);
  const [realRoot, ownFolders] = [realPath(root), own.map(realPath)];
  const folders = new Set([realRoot, ...ownFolders]);
  const stamps = new Map<string, number>();
  const add = (file: string): void => {
    const stamp = stampOf(file);
    if (stamp !== undefined) stamps.set(file, stamp);
  };
  for (const folder of folders) {
    try {
      const contents = contentsOf(folder);
      contents?.files.forEach(add);
      if (folder === realRoot) for (const inner of contents?.folders ?? []) folders.add(inner);
    } catch (error) {
      const matters = isGlobal || folder === realRoot || ownFolders.includes(folder);
      if (matters && !isMissing(error)) gaps.add("unreadable", folder);
    }
  }
  const { file } = context.conversation;
  if (file) add(keyOfFile(context.workspace, file));
  return stamps;
}
