// The limits inside one workspace. A mount can protect only a file or folder that exists, so a protected path that a
// command creates, or a protected symlink that it changes, is put right afterwards.
import { mkdirSync, readlinkSync, symlinkSync } from "node:fs";
import { dirname, relative } from "node:path";
import { errorMessage } from "../../guest-types/errors.js";
import { cachedByFolder } from "../fs/folder-cache.js";
import { isSecretFile } from "../fs/secret-files.js";
import { tryLstat } from "../fs/stats.js";
import { makeWritable } from "../fs/tree/operations.js";
import { tryOr } from "../try-or.js";
import { realOf } from "./layout.js";
import { TreeIndex } from "./tree-index.js";

/** What the approval rules guard in a workspace besides the table of names. */
export interface WorkspacePolicy {
  /** The paths that may be neither read nor written. */
  closed(): string[];
  /** The paths that may not be written, which need not exist. `repositories` are the checkouts in the workspace. */
  protected(repositories: string[]): string[];
  /** The files that the secret-named symlinks in a folder lead to. */
  linkedSecrets(folder: string): string[];
}

export interface Limits {
  /** The paths that exist and may not be changed, each with its target if it is a symlink. */
  protected: Map<string, string | undefined>;
  secrets: string[];
  closed: string[];
  unlistable: string[];
}

export interface GuardedCommand {
  limits: Limits;
  /** A sentence for each change that was reversed while the command ran. */
  violations: string[];
  mayWrite(path: string): boolean;
  /** False once nothing of the command is left, not even a job that it put in the background. */
  isRunning(): boolean;
}

export interface GuardHost {
  /** Whether a call that is not confined may have made this change. */
  isPermitted(path: string): boolean;
  /** Moves a path out of the workspace, and tells where to. */
  quarantine(path: string): Promise<string>;
}

const holdsSecret = cachedByFolder((path) => isSecretFile(path));
const targetOf = (path: string): string | undefined =>
  tryLstat(path)?.isSymbolicLink() ? tryOr(() => readlinkSync(path), undefined) : undefined;

export class WorkspaceGuard {
  readonly #running = new Set<GuardedCommand>();
  readonly #index: TreeIndex;
  #queue: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly workspace: string,
    private readonly policy: WorkspacePolicy,
    private readonly host: GuardHost,
  ) {
    this.#index = new TreeIndex(workspace);
  }

  get isBusy(): boolean {
    return [...this.#running].some((command) => command.isRunning());
  }

  /** Starts to guard a command. It can write nowhere until its `mayWrite` is set. */
  admit(): Promise<GuardedCommand> {
    return this.#inTurn(async () => {
      const command = { limits: await this.#enforce(), violations: [], mayWrite: () => false, isRunning: () => true };
      this.#running.add(command);
      return command;
    });
  }

  /** Reverses what the commands were not allowed to do. */
  enforce(): Promise<unknown> {
    return this.#inTurn(async () => this.#running.size > 0 && this.#enforce());
  }

  async close(): Promise<void> {
    await this.enforce().finally(() => this.#index.close());
  }

  #inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.#queue.then(work);
    this.#queue = result.catch(() => {});
    return result;
  }

  async #enforce(): Promise<Limits> {
    const ended = [...this.#running].filter((command) => !command.isRunning());
    let limits = await this.#limits();
    // A folder that a command has made unlistable could hide a protected path.
    for (const opened = new Set<string>(); ; limits = await this.#limits()) {
      const isNew = (folder: string): boolean =>
        !opened.has(folder) && [...this.#running].some((command) => !command.limits.unlistable.includes(folder));
      const folders = limits.unlistable.filter(isNew);
      if (folders.length === 0) break;
      for (const folder of folders) tryOr(() => makeWritable(folder, tryLstat(folder)?.mode ?? 0), undefined);
      for (const folder of folders) opened.add(folder);
    }
    let hasReversed = false;
    const known = [...this.#running].flatMap((command) => [...command.limits.protected.keys()]);
    for (const path of [...new Set([...known, ...limits.protected.keys()])].sort())
      hasReversed = (await this.#check(path, limits)) || hasReversed;
    for (const command of ended) this.#running.delete(command);
    return hasReversed ? this.#limits() : limits;
  }

  /** Tells whether it reversed a change of the path. */
  async #check(path: string, now: Limits): Promise<boolean> {
    const target = now.protected.get(path);
    // A file or folder that was protected from the start is out of the command's reach, until someone else removes it.
    const suspects = [...this.#running].filter(({ limits, mayWrite }) => {
      const linked = limits.protected.get(path);
      if (linked === undefined && !now.protected.has(path)) limits.protected.delete(path);
      const isChanged = limits.protected.has(path)
        ? linked !== undefined && linked !== targetOf(path)
        : now.protected.has(path);
      return isChanged && mayWrite(path);
    });
    if (suspects.length === 0 || realOf(dirname(path)) !== dirname(path)) return false;
    if (this.host.isPermitted(path)) {
      for (const { limits } of suspects) limits.protected.set(path, target);
      return false;
    }
    const name = relative(this.workspace, path);
    const earlier = suspects[0]?.limits.protected.get(path);
    const sentences: string[] = [];
    try {
      if (tryLstat(path)) sentences.push(`The new ${name} was moved to ${await this.host.quarantine(path)}.`);
      if (earlier !== undefined) {
        mkdirSync(dirname(path), { recursive: true });
        symlinkSync(earlier, path);
        sentences.push(`The symlink ${name} was restored.`);
      }
    } catch (error) {
      sentences.push(`${name} was changed, and the user must look at it: ${errorMessage(error)}.`);
    }
    for (const { violations } of suspects) violations.push(...sentences);
    return true;
  }

  async #limits(): Promise<Limits> {
    const closed = this.policy.closed();
    const findings = await this.#index.findings(closed);
    const pathsOf = (wanted: string): string[] =>
      findings.filter(({ kind }) => kind === wanted).map(({ path }) => path);
    const [named, candidates] = [pathsOf("protected"), pathsOf("secret")];
    const repositories = named.filter((path) => path.endsWith("/.git")).map(dirname);
    const guarded = [...named, ...closed, ...this.policy.protected(repositories)].filter(tryLstat);
    const isLink = (path: string): boolean => targetOf(path) !== undefined;
    const linked = candidates.filter(isLink).flatMap((link) => this.policy.linkedSecrets(dirname(link)));
    return {
      protected: new Map(guarded.map((path) => [path, targetOf(path)])),
      secrets: [...candidates.filter((path) => !isLink(path) && holdsSecret(path)), ...linked.filter(tryLstat)],
      closed: closed.filter((path) => tryLstat(path) && !isLink(path)),
      unlistable: pathsOf("unlistable"),
    };
  }
}
