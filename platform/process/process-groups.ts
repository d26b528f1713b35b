import { tryOr } from "../try-or.js";
import { killTrees } from "./kill-trees.js";
import { killWithHost } from "./orphans.js";
import { killWindowsTree } from "./windows/kill-tree.js";

const PRUNE_INTERVAL_MS = 1000;

function signalGroup(groupId: number, signal: NodeJS.Signals | 0): boolean {
  return tryOr<boolean>(() => process.kill(-groupId, signal), false);
}

/** Tracks process groups until they are empty or killed. A background job can keep one alive after its leader exits. */
export class ProcessGroups {
  readonly #groups = new Map<number, () => void>();
  #pruning: NodeJS.Timeout | undefined;

  add(groupId: number): void {
    this.#groups.set(groupId, killWithHost(groupId));
  }

  /** Stops tracking a group as soon as it is empty, since its id may then be reused. */
  release(groupId: number): void {
    if (process.platform !== "win32" && signalGroup(groupId, 0))
      this.#pruning ??= setInterval(() => this.#prune(), PRUNE_INTERVAL_MS).unref();
    else this.#forget(groupId);
  }

  /** Windows has no gentler way than to kill. */
  terminate(groupId: number): void {
    if (process.platform === "win32") this.kill(groupId);
    else if (this.#groups.has(groupId)) signalGroup(groupId, "SIGTERM");
  }

  kill(groupId: number): void {
    // macOS signals the members one by one, so a shell could see its command die and start the next.
    if (process.platform === "darwin") signalGroup(groupId, "SIGSTOP");
    if (process.platform !== "win32") signalGroup(groupId, "SIGKILL");
    else if (this.#groups.has(groupId)) void killWindowsTree(groupId);
    this.#forget(groupId);
  }

  /** Also kills the processes that have left these groups, and those with one of the markers. By default it takes all groups. */
  async killTrees(groupIds = [...this.#groups.keys()], markers: string[] = []): Promise<void> {
    const tracked = groupIds.filter((groupId) => this.#groups.has(groupId));
    if (process.platform === "win32") {
      for (const groupId of tracked) this.#forget(groupId);
      await Promise.all(tracked.map(killWindowsTree));
      return;
    }
    if (tracked.length + markers.length > 0) {
      // The groups are only stopped at first, since the search follows their children.
      for (const groupId of tracked) signalGroup(groupId, "SIGSTOP");
      await killTrees([...tracked, ...markers]);
    }
    for (const groupId of tracked) this.kill(groupId);
    this.#prune();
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
