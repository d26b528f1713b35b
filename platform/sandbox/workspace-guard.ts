// The limits inside one workspace. A mount can protect only a file or folder that exists, so a protected path that a
// command creates, or a protected symlink that it changes, is put right afterwards.
import { mkdirSync, readlinkSync, symlinkSync } from "node:fs";
import { dirname, relative } from "node:path";
import { errorMessage } from "../../guest-types/errors.js";
import { cachedByFolder } from "../fs/folder-cache.js";
import { foldersUpFrom, isAtOrBelow } from "../fs/paths.js";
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
  /** Those of them that are protected by their own names, and not because a symlink or a setting leads there. */
  named: Set<string>;
  /** The protected paths that a symlink or a setting names, and that do not exist. */
  absent: string[];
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

/** What has taken the place of an absent path: the path itself, or a file or symlink where a parent of it would be. */
function occupantOf(path: string): string | undefined {
  const blocker = foldersUpFrom(path).findLast((entry) => tryLstat(entry)?.isDirectory() === false);
  return blocker ?? (tryLstat(path) && path);
}

/** A file or folder that is protected from the start is out of a command's reach, and a symlink is not. */
function isChangedSince(start: Limits, path: string, now: Limits): boolean {
  const target = start.protected.get(path);
  if (start.protected.has(path)) return target !== undefined && target !== targetOf(path);
  return now.named.has(path) || start.absent.some((absent) => isAtOrBelow(absent, path) && occupantOf(absent) === path);
}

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
    const paths = new Set(limits.named);
    for (const { limits: start } of this.#running) {
      for (const [path, target] of start.protected) {
        if (target !== undefined) paths.add(path);
        // Once someone else has removed it, the command can make it anew.
        else if (!limits.protected.has(path)) start.protected.delete(path);
      }
      for (const path of start.absent.flatMap((absent) => occupantOf(absent) ?? [])) paths.add(path);
    }
    for (const path of [...paths].sort()) hasReversed = (await this.#check(path, limits)) || hasReversed;
    for (const command of ended) this.#running.delete(command);
    return hasReversed ? this.#limits() : limits;
  }

  /** Tells whether it reversed a change of the path. */
  async #check(path: string, now: Limits): Promise<boolean> {
    const suspects = [...this.#running].filter(
      ({ limits, mayWrite }) => isChangedSince(limits, path, now) && mayWrite(path),
    );
    if (suspects.length === 0 || realOf(dirname(path)) !== dirname(path)) return false;
    if (this.host.isPermitted(path)) {
      for (const { limits } of suspects) limits.protected.set(path, targetOf(path));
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
    const places = this.policy.protected(repositories);
    const guarded = [...named, ...closed, ...places].filter(tryLstat);
    const isLink = (path: string): boolean => targetOf(path) !== undefined;
    const linked = candidates.filter(isLink).flatMap((link) => this.policy.linkedSecrets(dirname(link)));
    return {
      protected: new Map(guarded.map((path) => [path, targetOf(path)])),
      named: new Set([...named, ...closed]),
      absent: places.filter((path) => !occupantOf(path)),
      secrets: [...candidates.filter((path) => !isLink(path) && holdsSecret(path)), ...linked.filter(tryLstat)],
      closed: closed.filter((path) => tryLstat(path) && !isLink(path)),
      unlistable: pathsOf("unlistable"),
    };
  }
}
