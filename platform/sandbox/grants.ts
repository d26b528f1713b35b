// Decides what one command may read and write.

import { existsSync, mkdirSync, readlinkSync } from "node:fs";
import { extname } from "node:path";
import type { CommandLaunch, Confinement } from "../../guest-types/commands.js";
import { FabricError } from "../../guest-types/errors.js";
import { inBoth } from "../../platform/declarations/wording.js";
import { symlinksInPath } from "../fs/paths.js";
import { tryOr } from "../try-or.js";
import { isInAny, type Layout, orderRules, type Rule, realOf, rulesOf } from "./layout.js";
import { credentialsIn, readablePaths } from "./toolchains.js";
import type { Limits } from "./workspace-guard.js";

/** bubblewrap takes 9,000 arguments. */
const MAX_RULES = 1500;

export interface AddedPaths {
  read: string[];
  write: string[];
}

/** What is visible beyond the workspace. It is found once for many commands. */
export interface Surroundings extends Pick<Layout, "links"> {
  /** The paths as they were named, which may lead through symlinks. */
  named: string[];
  readable: string[];
  credentials: string[];
  /** The real paths of those that the config adds. */
  added: AddedPaths;
}

export function linksTo(paths: string[]): Layout["links"] {
  const links = new Set(paths.flatMap((path) => tryOr(() => symlinksInPath(path), [])));
  return [...links].map((path) => ({ path, target: readlinkSync(path) }));
}

/** A call's own variables must not decide what it can read. */
export function hostVariables({ env, ownVariables = [] }: CommandLaunch): NodeJS.ProcessEnv {
  return { ...env, ...Object.fromEntries(ownVariables.map((name) => [name, process.env[name]])) };
}

/** No path is followed through a symlink that a confined command could have made, which `isWritable` tells. */
export function surroundingsOf(
  env: NodeJS.ProcessEnv,
  { workspace, userHome, configured }: { workspace: string; userHome: string; configured: AddedPaths },
  isWritable: (path: string) => boolean,
): Surroundings {
  const isPlanted = (path: string): boolean => linksTo([path]).some((link) => isWritable(link.path));
  const isUsable = (path: string): boolean => existsSync(path) && !isPlanted(path);
  const [read, write] = [configured.read.filter(isUsable), configured.write.filter(isUsable)];
  const toolchains = readablePaths(env, userHome, workspace, (path) => isWritable(path) || isPlanted(path));
  const named = [...toolchains, ...read, ...write];
  if (named.map(realOf).includes("/"))
    throw new FabricError("invalid_config", "sandbox.read and sandbox.write cannot add all of /. Name its folders.");
  const readable = toolchains.map(realOf);
  const added = { read: read.map(realOf), write: write.map(realOf) };
  // Images keep cargo's home in /usr/local.
  const credentials = readable.concat(env.CARGO_HOME ?? []).flatMap(credentialsIn);
  return { named, readable, added, credentials, links: linksTo(named) };
}

/** The secret files of the workspace, less those in a part of it that the config names. */
export function hiddenSecrets({ secrets }: Limits, { added }: Surroundings, workspace: string): string[] {
  const opened = [...added.read, ...added.write].filter((path) => !isInAny(workspace, [path]));
  return secrets.filter((path) => !isInAny(path, opened));
}

/** Only what exists can be mounted. This makes the missing roots that are not named like files, and lists them. */
export function makeMissingRoots({ writableRoots }: Confinement, rules: Rule[]): string[] {
  const roots = rules.filter(({ path, access }) => access === "write" && writableRoots?.includes(path));
  const missing = roots.map(({ path }) => path).filter((path) => !existsSync(path) && extname(path) === "");
  for (const path of missing) mkdirSync(path, { recursive: true });
  return missing;
}

/** `more` has rules that are not the workspace's own. A path that the config names is never hidden by them. */
export function rulesFor(
  { workspace, writableRoots, claimed = [] }: Confinement,
  limits: Limits,
  surroundings: Surroundings,
  more: Rule[],
): Rule[] {
  const { readable, credentials, added } = surroundings;
  const guarded = [...limits.protected].flatMap(([path, target]) => (target ? [] : path));
  // A command may have replaced a root with a symlink.
  const roots = writableRoots?.filter((root) => realOf(root) === root && !isInAny(root, guarded));
  const closed = [...limits.closed.filter((path) => !readable.includes(path)), ...limits.unlistable, ...credentials];
  const isLifted = ({ path, access }: Rule): boolean =>
    access === "hide" && (added.read.includes(path) || added.write.includes(path) || !existsSync(path));
  const rules = orderRules(
    [
      ...rulesOf("read", [...readable, ...added.read, ...added.write, workspace]),
      ...rulesOf(
        "write",
        (roots ?? [workspace, ...added.write]).filter((root) => !isInAny(root, claimed)),
      ),
      ...rulesOf("protect", [...guarded, ...claimed.filter((path) => existsSync(path))]),
      ...rulesOf("hide", [...closed, ...hiddenSecrets(limits, surroundings, workspace)]),
      ...more,
    ].filter((rule) => !isLifted(rule)),
  );
  if (rules.length <= MAX_RULES) return rules;
  throw new FabricError("unsupported", `The sandbox can hide or protect ${MAX_RULES} paths, not ${rules.length}.`, {
    hint: inBoth(
      "The user can name folders of test keys in sandbox.read. `unconfined: true` asks to run without the sandbox.",
    ),
  });
}
