// What a confined command sees of the file system, in terms that both bubblewrap and Seatbelt can enforce.
import type { Socket } from "node:net";
import { dirname } from "node:path";
import type { CommandLaunch } from "../../guest-types/commands.js";
import { foldersUpFrom, isAtOrBelow, lenientLocation } from "../fs/paths.js";
import { tryOr } from "../try-or.js";

/** Of two rules for one path, the later in this list wins. */
const ACCESSES = ["read", "write", "protect", "hide"] as const;

/** A rule holds for a real path and all below it, unless a deeper rule says otherwise. Without a rule, a path is hidden. */
export interface Rule {
  path: string;
  access: (typeof ACCESSES)[number];
  /** A file that the command reads in place of this one. */
  substitute?: string;
}

export interface Layout {
  /** Parents come before what is in them. */
  rules: Rule[];
  /** The symlinks by which the paths of the rules are known, such as /bin. */
  links: { path: string; target: string }[];
  /** The folder that holds the command's own `home` and `tmp`. */
  privateFolder: string;
}

export interface BackendLaunch extends CommandLaunch {
  descriptors: number[];
  /** Call it after the exit. It closes the descriptors, and gives a test of whether a job of the command still runs. */
  finish(): () => boolean;
}

/** One operating system's sandbox. */
export interface Backend {
  /** What the user can do if the probe fails. */
  readonly remedy: string;
  /** Where a command finds its private home and temporary folder. */
  privatePaths(privateFolder: string): { home: string; tmp: string };
  wrap(launch: CommandLaunch, layout: Layout): BackendLaunch;
  /** Connects to a server on the private loopback, if there is one. */
  connect?(host: string, port: number): Promise<Socket | undefined>;
  close(): void;
}

export function rulesOf(access: Rule["access"], paths: readonly string[]): Rule[] {
  return paths.map((path) => ({ path, access }));
}

export function realOf(path: string): string {
  return tryOr(() => lenientLocation(path), path);
}

export function isInAny(path: string, roots: readonly string[]): boolean {
  return roots.some((root) => isAtOrBelow(path, root));
}

/** Finds the deepest rule that holds for a path. */
export function ruleFinder(rules: Rule[]): (path: string) => Rule | undefined {
  const byPath = new Map(rules.map((rule) => [rule.path, rule]));
  return (path) => byPath.get(foldersUpFrom(path).find((folder) => byPath.has(folder)) ?? "");
}

/** Sorts the rules, and drops those that change nothing, since each one costs a mount. */
export function orderRules(rules: Rule[]): Rule[] {
  const rank = ({ access }: Rule): number => ACCESSES.indexOf(access);
  const kept = new Map<string, Rule>();
  for (const rule of rules.toSorted((a, b) => a.path.length - b.path.length || rank(a) - rank(b))) {
    const parent = foldersUpFrom(rule.path).find((folder) => kept.has(folder));
    const inherited = kept.get(parent ?? "")?.access ?? "hide";
    const isNeeded = {
      read: inherited === "hide",
      write: inherited !== "write",
      protect: inherited === "write" || (inherited !== "hide" && rule.substitute !== undefined),
      hide: inherited !== "hide",
    }[rule.access];
    if (isNeeded) kept.set(rule.path, rule);
  }
  return [...kept.values()];
}

/** The writable folders that hold a protected or hidden path, deepest first. Renaming one would take that path from its rule. */
export function pinnedFolders(rules: Rule[]): string[] {
  const ruleFor = ruleFinder(rules);
  const limited = rules.filter(({ access }) => access === "protect" || access === "hide");
  return [...new Set(limited.flatMap(({ path }) => foldersUpFrom(dirname(path))))]
    .filter((folder) => ruleFor(folder)?.access === "write" && ruleFor(folder)?.path !== folder)
    .sort((a, b) => b.length - a.length);
}
