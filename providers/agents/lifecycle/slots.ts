import pLimit, { type LimitFunction } from "p-limit";

interface Lease {
  /** Resolves when the lease is granted, or if it is released before that. */
  granted: Promise<void>;
  release(): void;
}

function lease(limit: LimitFunction): Lease {
  let release = (): void => {};
  const released = new Promise<void>((resolve) => (release = resolve));
  const granted = new Promise<void>((grant) => {
    void limit(() => {
      grant();
      return released;
    });
  });
  return { granted: Promise.race([granted, released]), release };
}

/** One child's claim on the slots. */
export interface Slot {
  acquire(): Promise<void>;
  /** Lets other children work until the next `acquire`. */
  release(): void;
  /** Gives up the claim for good. */
  dispose(): void;
}

/**
 * At most `size` children work at once, and a parent that waits does not count. So that waiting parents cannot pile up,
 * each depth also has at most `size` processes. A parent waits only for deeper children, so nothing can deadlock.
 */
export class Slots {
  readonly #working: LimitFunction;
  readonly #byDepth: LimitFunction[] = [];

  constructor(private readonly size: () => number) {
    this.#working = pLimit(size());
  }

  /** Without a depth, only the work is limited. */
  claim(depth?: number): Slot {
    if (depth !== undefined) this.#byDepth[depth] ??= pLimit(this.size());
    // The configured size may have changed since the last claim.
    for (const limit of [this.#working, ...this.#byDepth.filter(Boolean)]) limit.concurrency = this.size();
    const processLease = depth === undefined ? undefined : lease(this.#byDepth[depth] as LimitFunction);
    let workLease: Lease | undefined;
    let isDisposed = false;
    const release = (): void => {
      workLease?.release();
      workLease = undefined;
    };
    return {
      acquire: async () => {
        await processLease?.granted;
        if (!isDisposed) workLease ??= lease(this.#working);
        await workLease?.granted;
      },
      release,
      dispose() {
        isDisposed = true;
        release();
        processLease?.release();
      },
    };
  }
}
