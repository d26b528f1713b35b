// Checks the Git URL that a submitter gave, and whether a worker may take a workspace.
import { existsSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { isAtOrBelow, lenientLocation } from "../fs/paths.js";
import { tryOr } from "../try-or.js";

/** A path, or a repository to check out. */
export type WorkspaceSource = string | { git: string; commit: string };

/** A path has no `[`, since Git takes what follows `@[` for the host, wherever it stands. */
const REMOTE_URL = /^(?:(?:https?|ssh|git):\/\/(?!-)[^/]+\/|(?:\w[\w.-]*@)?\w[\w.-]*:(?![:-]|\/\/))[^[]*$/;
const UNSAFE = /[\p{Cc}\\]|[/:]\.\.(?:$|[/?#;])/u;

const decoded = (url: string): string => (url.includes("://") ? tryOr(() => decodeURIComponent(url), "") : url);
const localPath = (url: string): string | undefined => /^(?:file:\/\/)?(\/.*)/s.exec(decoded(url))?.[1];
const realPath = (path: string | undefined): string | undefined =>
  path && isAbsolute(path) ? tryOr(() => lenientLocation(path), undefined) : undefined;

export function isGitUrl(url: string): boolean {
  return !UNSAFE.test(decoded(url)) && (localPath(url) !== undefined || REMOTE_URL.test(decoded(url)));
}

/** Given a path that is no repository, Git tries it with these suffixes. */
function repositoryAt(path: string): string {
  if ([".git", "HEAD"].some((name) => existsSync(join(path, name)))) return path;
  return [".git", ".bundle"].map((suffix) => path.replace(/\/+$/, "") + suffix).find(existsSync) ?? path;
}

/** `allowed` has absolute folders, which cover what is below them, and Git URLs, which do so if they end in `/`. */
export function servesWorkspace(allowed: readonly string[], workspace: string | { git: string }): boolean {
  const covers = (folder: string | undefined, path: string): boolean => {
    const [root, real] = [realPath(folder), realPath(path)];
    return root !== undefined && real !== undefined && isAtOrBelow(real, root);
  };
  if (typeof workspace === "string") return allowed.some((folder) => covers(folder, workspace));
  const { git } = workspace;
  if (!isGitUrl(git)) return false;
  const path = localPath(git);
  return allowed.some((entry) => {
    const isPrefix = entry.endsWith("/") || isAbsolute(entry);
    if (path === undefined) return isPrefix ? git.startsWith(entry) : git === entry;
    if (isPrefix) return covers(localPath(entry), repositoryAt(path));
    return covers(localPath(entry), path) && covers(path, localPath(entry) as string);
  });
}

/** The last name in a URL, made safe as a folder's name. */
export function repositoryName(url: string): string {
  const last = /[^/:]*$/.exec(url.replace(/\?.*/, "").replace(/\/*(?:\.git)?\/*$/, ""))?.[0] ?? "";
  return /^[\w.-]{1,200}$/.test(last) && !/^\.(?:\.?|git)$/i.test(last) ? last : "repository";
}

export function withoutCredentials(text: string): string {
  return text.replace(/(?<=:\/\/)\S*@/g, "").replace(/(:\/\/[^\s?]*)\?[^\s']*/g, "$1");
}
