// The rules that a user saved at a question. They are kept in the home, where a project cannot reach them.
import { chmodSync, existsSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { FabricError } from "../../guest-types/errors.js";
import { isRecord } from "../../guest-types/json-schema.js";
import { gitFoldersOf } from "../../platform/fs/git-folders.js";
import { lenientLocation } from "../../platform/fs/paths.js";
import { replaceFile } from "../../platform/fs/replace-file.js";
import { readTextOrEmpty } from "../../platform/fs/small-file.js";
import type { Home } from "./home.js";
import { parseJsonFile, readIfPresent } from "./layers.js";
import { projectFolders } from "./project-folders.js";

const FORMAT_VERSION = 1;

export interface SavedRule {
  project: string;
  pattern: string;
  mode: "allow" | "sandbox";
}

const fileOf = (home: Home): string => join(home.path, "approvals.json");

/** The Git folder that a repository's worktrees share, named by its checkout if it has one; or else the workspace. */
export function projectOf({ workspace }: Pick<Home, "workspace">): string {
  const top = projectFolders(workspace).findLast(({ path }) => existsSync(join(path, ".git")))?.path;
  if (top === undefined) return workspace;
  const folders = gitFoldersOf(top);
  const [own, common] = [lenientLocation(folders.own), lenientLocation(folders.common)];
  // Any folder can name another's repository in a `.git` file, so the repository must name the worktree too.
  const named = lenientLocation(resolve(own, readTextOrEmpty(join(own, "gitdir")).trim()));
  if (dirname(own) !== join(common, "worktrees") || named !== join(top, ".git")) return top;
  return basename(common) === ".git" ? dirname(common) : common;
}

function isRule(rule: unknown): rule is SavedRule {
  if (!isRecord(rule) || typeof rule.project !== "string" || typeof rule.pattern !== "string") return false;
  return rule.mode === "allow" || rule.mode === "sandbox";
}

/** Gives the rules of all projects. It throws for a file that is damaged or of another format. */
export function readSavedRules(home: Home, read = readIfPresent): SavedRule[] {
  const file = fileOf(home);
  const bytes = read(file);
  if (!bytes) return [];
  const { version, rules } = Object(parseJsonFile(bytes, file));
  if (version === FORMAT_VERSION && Array.isArray(rules) && rules.every(isRule)) return rules;
  throw new FabricError("invalid_config", `${file} does not hold saved rules of version ${FORMAT_VERSION}.`, {
    hint: "Upgrade fabric-exec, or remove the file.",
  });
}

function changeRules(home: Home, change: (rules: SavedRule[]) => SavedRule[]): Promise<void> {
  const file = fileOf(home);
  return home.locks.whileLocked([file], undefined, async () => {
    const replacing = statSync(file, { throwIfNoEntry: false });
    const text = JSON.stringify({ version: FORMAT_VERSION, rules: change(readSavedRules(home)) }, null, 2);
    await replaceFile(file, Buffer.from(`${text}\n`), { replacing, prepare: (temp) => chmodSync(temp, 0o600) });
  });
}

function without(rules: SavedRule[], dropped: readonly SavedRule[]): SavedRule[] {
  return rules.filter((rule) => !dropped.some((one) => one.project === rule.project && one.pattern === rule.pattern));
}

export function saveRules(home: Home, granted: readonly Omit<SavedRule, "project">[]): Promise<void> {
  const project = projectOf(home);
  const added = granted.map(({ pattern, mode }) => ({ project, pattern, mode }));
  return changeRules(home, (rules) => [...without(rules, added), ...added]);
}

export function removeRules(home: Home, removed: readonly SavedRule[]): Promise<void> {
  return changeRules(home, (rules) => without(rules, removed));
}

export function rulesOfProject(home: Home, read = readIfPresent): SavedRule[] {
  const rules = readSavedRules(home, read);
  const project = rules.length > 0 && projectOf(home);
  return rules.filter((rule) => rule.project === project);
}
