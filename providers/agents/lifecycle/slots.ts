import pLimit, { type LimitFunction } from "p-limit";

interface Lease {
  /** Also resolves if the lease is given up first. */
  granted: Promise<void>;
  release(): void;
}

function lease(limit: LimitFunction): Lease {
  let release = (): void => {};
  const released = new Promise<void>((resolve) => (release = resolve));
  const granted = new Promise<void>((resolve) => void limit(() => resolve() ?? released));
  return { granted: Promise.race([granted, released]), release };
}

/** One child's claim on the slots. */
export interface Slot {
  acquire(): Promise<void>;
  /** Lets others work until the next `acquire`. */
  release(): void;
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

  claim(depth: number): Slot {
    this.#byDepth[depth] ??= pLimit(this.size());
    // The configured size may have changed since the last claim.
    for (const limit of [this.#working, ...this.#byDepth.filter(Boolean)]) limit.concurrency = this.size();
    const process = lease(this.#byDepth[depth]);
    let work: Lease | undefined;
    let isDisposed = false;
    const release = (): void => {
      work?.release();
      work = undefined;
    };
    return {
      acquire: async () => {
        await process.granted;
        if (!isDisposed) work ??= lease(this.#working);
        await work?.granted;
      },
      release,
      dispose() {
        isDisposed = true;
        release();
        process.release();
      },
    };
  }
}
