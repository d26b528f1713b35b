import { spawn } from "node:child_process";

const PRUNE_INTERVAL_MS = 1000;

/** Ties a process group's life to the host's, and returns the way to untie it. */
export type KillWithHost = (groupId: number | undefined) => () => void;

function signalGroup(groupId: number, signal: "SIGKILL" | 0): boolean {
  try {
    return process.kill(-groupId, signal);
  } catch {
    return false;
  }
}

/** The process groups of commands, kept for as long as any of their members lives, as a background job may. */
export class ProcessGroups {
  readonly #groups = new Map<number, () => void>();
  #pruning: NodeJS.Timeout | undefined;

  constructor(private readonly killWithHost: KillWithHost) {}

  add(groupId: number): void {
    this.#groups.set(groupId, this.killWithHost(groupId));
  }

  /** Forgets a group that is empty, before its id can come to mean another. */
  release(groupId: number): void {
    if (process.platform !== "win32" && signalGroup(groupId, 0))
      this.#pruning ??= setInterval(() => this.#prune(), PRUNE_INTERVAL_MS).unref();
    else this.#forget(groupId);
  }

  kill(groupId: number): void {
    if (process.platform !== "win32") signalGroup(groupId, "SIGKILL");
    else
      spawn("taskkill", ["/pid", `${groupId}`, "/t", "/f"], { stdio: "ignore", windowsHide: true }).on(
        "error",
        () => {},
      );
    this.#forget(groupId);
  }

  killAll(): void {
    for (const groupId of this.#groups.keys()) this.kill(groupId);
    this.#prune();
  }

  #forget(groupId: number): void {
    this.#groups.get(groupId)?.();
    this.#groups.delete(groupId);
  }

  #prune(): void {
    for (const groupId of this.#groups.keys()) if (!signalGroup(groupId, 0)) this.#forget(groupId);
    if (this.#groups.size > 0) return;
    clearInterval(this.#pruning);
    this.#pruning = undefined;
  }
}
