// Confines commands to what the file actions may do unasked.

import { existsSync, mkdirSync, mkdtempSync, rmdirSync, type Stats } from "node:fs";
import type { Socket } from "node:net";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Footprint } from "../../guest-types/action.js";
import type { CommandLaunch, ConfinedLaunch, Confinement } from "../../guest-types/commands.js";
import { isAtOrBelow, literalPath } from "../fs/paths.js";
import { tryLstat } from "../fs/stats.js";
import type { Owners } from "../locks/owners.js";
import { nodeFor } from "../process/runtime/node.js";
import { tryOr } from "../try-or.js";
import { adviceFor, violationAdvice } from "./advice.js";
import { openBubblewrap } from "./bubblewrap.js";
import { confinedVariables } from "./environment.js";
import { GitView } from "./git.js";
import {
  type AddedPaths,
  hiddenSecrets,
  hostVariables,
  linksTo,
  makeMissingRoots,
  rulesFor,
  type Surroundings,
  surroundingsOf,
} from "./grants.js";
import { type Backend, isInAny, realOf, ruleFinder, rulesOf } from "./layout.js";
import { attribution, type Permit } from "./permits.js";
import { linkIntoHome, makePrivateFolder, moveInto, removeAbandoned, removeFolder } from "./private-folder.js";
import { probe } from "./probe.js";
import { seatbelt } from "./seatbelt.js";
import { findHostProgram, privateSystemFiles, readablePaths, TOOLCHAIN_VARIABLES } from "./toolchains.js";
import { type GuardedCommand, WorkspaceGuard, type WorkspacePolicy } from "./workspace-guard.js";

/** A killed process that is stuck in the kernel is not awaited for ever. */
const MAX_EXIT_POLLS = 1000;

export interface SandboxOptions {
  home: { path: string; workspace: string; owners: Owners };
  /** The paths that the config adds. They are read anew for each command. */
  settings: AddedPaths;
  /** The real paths of files that no command may read, wherever they are. */
  credentialFiles?(): string[];
  permits: ReadonlySet<Permit>;
  policyOf(workspace: string): WorkspacePolicy;
  onNotice(message: string): void;
}

interface Workspace {
  guard: WorkspaceGuard;
  git: GitView;
  folder: string;
  /** Folders that were made only to be mounted. Each is removed again if it stays empty. */
  madeRoots: string[];
  surroundings?: Surroundings & { key: string };
  /** Commands with other writable roots share no home, since files there decide what their tools run. */
  privateFolders: Map<string, Promise<string>>;
}

const isEmptyFile = (stats: Stats | undefined): boolean => stats?.size === 0 && stats.isFile();

/** The processes of a stopped command take a moment to die, and could write until then. */
async function untilGone(isRunning: () => boolean): Promise<void> {
  for (let polls = 0; polls < MAX_EXIT_POLLS && isRunning(); polls++) await sleep(1);
}

/** Throws the reason if commands cannot be confined on this machine. */
export async function openSandbox(options: SandboxOptions): Promise<Sandbox> {
  if (process.platform !== "linux" && process.platform !== "darwin")
    throw new Error("It needs Linux or macOS. On Windows, run Fabric in WSL 2.");
  const { path, owners, workspace } = options.home;
  if (workspace === "/") throw new Error("The workspace is the whole file system. Start Fabric in a project's folder.");
  const folder = join(path, "sandbox", owners.self());
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  await removeAbandoned(dirname(folder), owners);
  let backend: Backend | undefined;
  try {
    backend = process.platform === "linux" ? await openBubblewrap(workspace) : seatbelt;
    const node = nodeFor("The sandbox").path;
    const env = { ...process.env, PATH: dirname(node) };
    const paths = [...readablePaths(env, homedir(), folder, () => false), node];
    await probe(backend, folder, { rules: rulesOf("read", paths.map(realOf)), links: linksTo(paths) });
    return new Sandbox(backend, folder, options);
  } catch (error) {
    backend?.close();
    await removeFolder(folder);
    throw error;
  }
}

export class Sandbox {
  readonly #workspaces = new Map<string, Workspace>();
  readonly #userHome = realOf(homedir());
  readonly #privateFiles = privateSystemFiles();

  constructor(
    private readonly backend: Backend,
    private readonly folder: string,
    private readonly options: SandboxOptions,
  ) {}

  async confine(launch: CommandLaunch, confinement: Confinement): Promise<ConfinedLaunch> {
    const workspace = this.#workspace(confinement.workspace);
    const command = await workspace.guard.admit();
    try {
      return await this.#wrap(launch, confinement, workspace, command);
    } catch (error) {
      command.isRunning = () => false;
      throw error;
    }
  }

  /** Call it after a call outside the sandbox, which may have made protected paths or installed a toolchain. */
  async refresh({ unknown }: Footprint): Promise<void> {
    const workspaces = [...this.#workspaces.values()];
    if (unknown) for (const workspace of workspaces) workspace.surroundings = undefined;
    await Promise.allSettled(workspaces.map(({ guard }) => guard.enforce()));
  }

  /** Connects to a server that a confined command has started. Gives undefined if there is none. */
  async connect(host: string, port: number): Promise<Socket | undefined> {
    const isBusy = [...this.#workspaces.values()].some(({ guard }) => guard.isBusy);
    return isBusy ? this.backend.connect?.(host, port) : undefined;
  }

  /** Call it once the commands have been killed. */
  async close(): Promise<void> {
    const guards = [...this.#workspaces.values()].map(({ guard }) => guard);
    await untilGone(() => guards.some(({ isBusy }) => isBusy));
    await Promise.allSettled(guards.map((guard) => guard.close()));
    this.backend.close();
    await removeFolder(this.folder);
  }

  async #wrap(
    launch: CommandLaunch,
    confinement: Confinement,
    state: Workspace,
    command: GuardedCommand,
  ): Promise<ConfinedLaunch> {
    const { workspace } = confinement;
    const surroundings = this.#surroundings(hostVariables(launch), workspace, state);
    const secrets = hiddenSecrets(command.limits, surroundings, workspace);
    // An empty file is not worth a mount.
    const privateFiles = this.#privateFiles.filter((path) => !isEmptyFile(tryLstat(path)));
    const credentials = this.options.credentialFiles?.().filter(tryLstat) ?? [];
    const closed = rulesOf("hide", [...privateFiles, ...credentials, this.options.home.path]);
    const [privateFolder, gitRules] = await Promise.all([this.#privateFolder(confinement), state.git.rules(secrets)]);
    const rules = rulesFor(confinement, command.limits, surroundings, [...closed, ...gitRules]);
    state.madeRoots.push(...makeMissingRoots(confinement, rules));
    linkIntoHome(privateFolder, this.#userHome, [...surroundings.named, workspace]);
    const paths = this.backend.privatePaths(privateFolder);
    const { finish, ...wrapped } = this.backend.wrap(
      { ...launch, env: confinedVariables(launch, paths) },
      { rules, links: surroundings.links, privateFolder },
    );
    const ruleFor = ruleFinder(rules);
    command.mayWrite = (path) => ruleFor(path)?.access === "write";
    const ended: ConfinedLaunch["ended"] = async (exitCode, output) => {
      command.isRunning = finish();
      if (exitCode === undefined) await untilGone(command.isRunning);
      await state.guard.enforce();
      if (!state.guard.isBusy) for (const root of state.madeRoots.splice(0)) tryOr(() => rmdirSync(root), undefined);
      if (command.violations.length > 0) return { isViolation: true, advice: violationAdvice(command.violations) };
      const hasFailed = exitCode !== 0;
      // It may have missed a toolchain that the user has installed meanwhile.
      if (hasFailed) state.surroundings = undefined;
      const homes = { user: this.#userHome, private: paths.home, fabric: this.options.home.path };
      const attempt = { command: launch.argv.join("\n"), cwd: launch.cwd, hasFailed, output };
      return { advice: adviceFor({ ...attempt, workspace, rules, secrets, homes, claimed: confinement.claimed }) };
    };
    return { ...wrapped, ended };
  }

  #surroundings(env: NodeJS.ProcessEnv, workspace: string, state: Workspace): Surroundings {
    const { home, settings, policyOf } = this.options;
    const absolute = (paths: string[]): string[] => paths.map((path) => literalPath(path, { cwd: workspace }));
    const configured = { read: absolute(settings.read), write: absolute(settings.write) };
    const [read, write] = [configured.read.map(realOf), configured.write.map(realOf)];
    const key = JSON.stringify([read, write, TOOLCHAIN_VARIABLES.map((name) => env[name])]);
    if (state.surroundings?.key === key) return state.surroundings;
    const areas = [workspace, home.workspace].map((path) => ({ path, closed: policyOf(path).closed() }));
    const isWritable = (file: string): boolean =>
      isInAny(file, write) || areas.some(({ path, closed }) => isAtOrBelow(file, path) && !isInAny(file, closed));
    state.surroundings = {
      key,
      ...surroundingsOf(env, { workspace, userHome: this.#userHome, configured }, isWritable),
    };
    return state.surroundings;
  }

  #workspace(path: string): Workspace {
    let workspace = this.#workspaces.get(path);
    if (workspace) return workspace;
    // A child's worktree is removed when the child is done.
    for (const [other, { guard, folder }] of this.#workspaces)
      if (!existsSync(other) && this.#workspaces.delete(other)) void guard.close().then(() => removeFolder(folder));
    const { home, permits, policyOf, onNotice } = this.options;
    const guard = new WorkspaceGuard(path, policyOf(path), {
      isPermitted(changed) {
        const found = attribution(changed, permits);
        if (found === "possible")
          onNotice(`${changed} appeared while both a confined and an unconfined command ran. It was left in place.`);
        return found !== undefined;
      },
      async quarantine(changed) {
        const kept = await moveInto(join(home.path, "quarantine"), changed);
        onNotice(`${changed} is protected, and appeared while a confined command ran. It was moved to ${kept}.`);
        return kept;
      },
    });
    const folder = mkdtempSync(join(this.folder, "workspace-"));
    const git = new GitView(path, this.#userHome, folder, findHostProgram("git", home.workspace));
    workspace = { guard, git, folder, madeRoots: [], privateFolders: new Map() };
    this.#workspaces.set(path, workspace);
    return workspace;
  }

  #privateFolder({ workspace, writableRoots }: Confinement): Promise<string> {
    const { folder, git, privateFolders } = this.#workspace(workspace);
    const key = JSON.stringify(writableRoots ?? null);
    const made = privateFolders.get(key) ?? git.homeFiles().then((files) => makePrivateFolder(folder, files));
    privateFolders.set(key, made);
    return made;
  }
}
