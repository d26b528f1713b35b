// Confines commands to what the file actions may do unasked.
import { existsSync, mkdirSync, mkdtempSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import type { CommandLaunch, ConfinedLaunch, Confinement } from "../../guest-types/commands.js";
import { isAtOrBelow, lenientLocation, literalPath, symlinksInPath } from "../fs/paths.js";
import type { Owners } from "../locks/owners.js";
import { tryOr } from "../try-or.js";
import { adviceFor, WAY_OUT } from "./advice.js";
import { openBubblewrap } from "./bubblewrap.js";
import { confinedVariables } from "./environment.js";
import { GitView, userGitFiles } from "./git.js";
import { type Backend, isInAny, orderRules, type Rule, ruleFinder } from "./layout.js";
import { attribution, type Permit } from "./permits.js";
import { linkIntoHome, makePrivateFolder, moveInto, removeAbandoned, removeFolder } from "./private-folder.js";
import { probe } from "./probe.js";
import { seatbelt } from "./seatbelt.js";
import { credentialsIn, privateSystemFiles, readablePaths } from "./toolchains.js";
import { type GuardedCommand, WorkspaceGuard, type WorkspacePolicy } from "./workspace-guard.js";

export interface SandboxOptions {
  home: { path: string; workspace: string; owners: Owners };
  /** The paths that the config adds. They are read anew for each command. */
  settings: { read: string[]; write: string[] };
  permits: ReadonlySet<Permit>;
  policyOf(workspace: string): WorkspacePolicy;
  onNotice(message: string): void;
}

interface Workspace {
  guard: WorkspaceGuard;
  git: GitView;
  folder: string;
  /** Commands with other writable roots share no home, since files there decide what their tools run. */
  privateFolders: Map<string, Promise<string>>;
}

const rulesOf = (access: Rule["access"], paths: readonly string[]): Rule[] => paths.map((path) => ({ path, access }));
const realPaths = (paths: string[]): string[] => paths.flatMap((path) => tryOr(() => [lenientLocation(path)], []));
const linksTo = (paths: string[]): string[] => [
  ...new Set(paths.flatMap((path) => tryOr(() => symlinksInPath(path), []))),
];

/** Throws the reason if commands cannot be confined on this machine. */
export async function openSandbox(options: SandboxOptions): Promise<Sandbox> {
  if (process.platform !== "linux" && process.platform !== "darwin")
    throw new Error("It needs Linux or macOS. On Windows, run Fabric in WSL 2.");
  const { path, owners } = options.home;
  const folder = join(path, "sandbox", owners.self());
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  await removeAbandoned(dirname(folder), owners);
  let backend: Backend | undefined;
  try {
    backend = process.platform === "linux" ? await openBubblewrap() : seatbelt;
    const env = { ...process.env, PATH: dirname(process.execPath) };
    const paths = [...readablePaths(env, homedir(), folder, () => false), process.execPath];
    await probe(backend, folder, { rules: rulesOf("read", realPaths(paths)), links: linksTo(paths) });
    return new Sandbox(backend, folder, options);
  } catch (error) {
    backend?.close();
    await removeFolder(folder);
    throw error;
  }
}

export class Sandbox {
  readonly #workspaces = new Map<string, Workspace>();
  readonly #userHome = realPaths([homedir()])[0] ?? homedir();
  readonly #privateSystemFiles = privateSystemFiles();

  constructor(
    private readonly backend: Backend,
    private readonly folder: string,
    private readonly options: SandboxOptions,
  ) {}

  async confine(launch: CommandLaunch, confinement: Confinement): Promise<ConfinedLaunch> {
    const { workspace } = confinement;
    const { guard, git } = this.#workspace(workspace);
    const privateFolder = await this.#privateFolder(confinement);
    const limits = await guard.enforce();
    const { readable, added, writable } = this.#grants(launch, confinement);
    const given = new Set(realPaths(added));
    const secrets = limits.secrets.filter((path) => !given.has(path));
    const guarded = [...limits.protected].filter(([path, target]) => !target && !writable.added.includes(path));
    const closed = [...limits.closed, ...limits.unlistable, ...this.#privateSystemFiles, this.options.home.path];
    const roots = writable.own.filter(
      (root) =>
        root === workspace ||
        !isInAny(
          root,
          guarded.map(([path]) => path),
        ),
    );
    const visible = realPaths(readable);
    const rules = orderRules([
      ...rulesOf("read", [...visible, ...given, workspace]),
      ...rulesOf("write", [...roots, ...writable.added]),
      ...rulesOf(
        "protect",
        guarded.map(([path]) => path),
      ),
      ...rulesOf(
        "hide",
        [...closed.filter(existsSync), ...secrets, ...visible.flatMap(credentialsIn)].filter(
          (path) => !given.has(path),
        ),
      ),
      ...(await git.rules(secrets)),
    ]);
    linkIntoHome(privateFolder, this.#userHome, [...readable, ...added, workspace]);
    const paths = this.backend.privatePaths(privateFolder);
    const { finish, ...wrapped } = this.backend.wrap(
      { ...launch, env: confinedVariables(launch, paths) },
      { rules, links: linksTo([...readable, ...added]), privateFolder },
    );
    const ruleFor = ruleFinder(rules);
    const command: GuardedCommand = { limits, violations: [], mayWrite: (path) => ruleFor(path)?.access === "write" };
    guard.running.add(command);
    return {
      ...wrapped,
      ended: async (exitCode, output) => {
        await finish();
        await guard.enforce().finally(() => guard.running.delete(command));
        if (command.violations.length > 0) {
          const sentences = ["A confined command may not create or replace a protected path.", ...command.violations];
          return { isViolation: true, advice: [...sentences, WAY_OUT].join(" ") };
        }
        const homes = { user: this.#userHome, private: paths.home };
        return exitCode === 0
          ? {}
          : { advice: adviceFor({ output, cwd: launch.cwd, workspace, rules, secrets, homes }) };
      },
    };
  }

  /** Looks at each workspace in which a confined command is running. */
  async enforce(): Promise<void> {
    const busy = [...this.#workspaces.values()].filter(({ guard }) => guard.running.size > 0);
    await Promise.allSettled(busy.map(({ guard }) => guard.enforce()));
  }

  async close(): Promise<void> {
    await this.enforce();
    await Promise.all([...this.#workspaces.values()].map(({ guard }) => guard.close()));
    this.backend.close();
    await removeFolder(this.folder);
  }

  #grants({ env, ownVariables = [] }: CommandLaunch, { workspace, writableRoots }: Confinement) {
    const { home, settings } = this.options;
    const workspaces = [workspace, home.workspace].filter((path) => !isAtOrBelow(this.#userHome, path));
    const isPlanted = (path: string): boolean => linksTo([path]).some((link) => isInAny(link, workspaces));
    const configured = (paths: string[]): string[] =>
      paths.map((path) => literalPath(path, { cwd: workspace })).filter((path) => existsSync(path) && !isPlanted(path));
    const [read, write] = [configured(settings.read), configured(settings.write)];
    // A call's own variables must not decide what it can read.
    const hostEnv = { ...env, ...Object.fromEntries(ownVariables.map((name) => [name, process.env[name]])) };
    const own = (writableRoots ?? [workspace]).filter((root) => realPaths([root])[0] === root);
    for (const root of own) if (!existsSync(root)) mkdirSync(root, { recursive: true });
    return {
      readable: readablePaths(
        hostEnv,
        this.#userHome,
        workspace,
        (path) => isInAny(path, workspaces) || isPlanted(path),
      ),
      added: [...read, ...write],
      writable: { own, added: writableRoots ? [] : realPaths(write) },
    };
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
    workspace = { guard, git: new GitView(path, this.#userHome, folder), folder, privateFolders: new Map() };
    this.#workspaces.set(path, workspace);
    return workspace;
  }

  #privateFolder({ workspace, writableRoots }: Confinement): Promise<string> {
    const { folder, privateFolders } = this.#workspace(workspace);
    const key = JSON.stringify(writableRoots ?? null);
    const made =
      privateFolders.get(key) ??
      userGitFiles(workspace, this.#userHome).then((files) => makePrivateFolder(folder, files));
    privateFolders.set(key, made);
    return made;
  }
}
