// Reads `core.hooksPath` from git's config files, because starting git would cost each write several milliseconds.
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { gitFoldersOf } from "../../../platform/fs/git-folders.js";
import { readTextOrEmpty } from "../../../platform/fs/small-file.js";

const MAX_FILES = 50;
/** Matches a line of an optional `[section "name"]` and an optional `key = value`. */
const SETTING = /^\s*(?:\[\s*([\w.-]+)(?:"(?:\\.|[^"\\])*"|[^\]"])*\]\s*)?(?:([\w-]+)\s*=(.*))?/;

/** Strips a value's comment, quotes and escapes, and expands `~`. */
function pathOfValue(value: string): string {
  const beforeComment = /^(?:"(?:\\.|[^"\\])*"|\\.|[^"\\#;])*/.exec(value)?.[0] ?? "";
  return beforeComment
    .trim()
    .replace(/\\(.)|"/g, "$1")
    .replace(/^~(?=$|\/)/, homedir);
}

function userFiles(): string[] {
  const { GIT_CONFIG_GLOBAL, GIT_CONFIG_SYSTEM, XDG_CONFIG_HOME } = process.env;
  const usual = [join(homedir(), ".gitconfig"), join(XDG_CONFIG_HOME || join(homedir(), ".config"), "git/config")];
  return [GIT_CONFIG_SYSTEM || "/etc/gitconfig", ...(GIT_CONFIG_GLOBAL ? [GIT_CONFIG_GLOBAL] : usual)];
}

/**
 * The hook folders that any config of the repository at `top` names, and the config files that are included.
 * Overridden values and conditional includes count too, which errs towards asking.
 */
export function gitProtectedPathsOf(top: string): { hookFolders: string[]; includes: string[] } {
  const { own, common } = gitFoldersOf(top);
  const files = [join(common, "config"), join(own, "config.worktree"), ...userFiles()];
  const hookFolders: string[] = [];
  const includes: string[] = [];
  for (const file of files) {
    const text = readTextOrEmpty(file);
    if (!/path/i.test(text)) continue;
    let section = "";
    for (const line of text.replace(/\\\r?\n/g, "").split("\n")) {
      const [, heading = section, key, value = ""] = SETTING.exec(line) ?? [];
      section = heading;
      const name = `${section}.${key}`.toLowerCase();
      if (name === "core.hookspath") hookFolders.push(resolve(top, pathOfValue(value)));
      if (!/^include(?:if)?\.path$/.test(name) || files.length >= MAX_FILES) continue;
      const included = resolve(dirname(file), pathOfValue(value));
      includes.push(included);
      files.push(included);
    }
  }
  return { hookFolders, includes };
}
