export const POLL_MS = 50;

/** Waits until `work` settles or the time is up. With no time given, it waits for `work`. */
export async function within(work: Promise<unknown>, milliseconds: number | undefined): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  const expired = new Promise((resolve) => {
    if (milliseconds !== undefined) timer = setTimeout(resolve, milliseconds);
  });
  await Promise.race([work, expired]).finally(() => clearTimeout(timer));
}

/** Settles as `work` does, or rejects with the signal's reason. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

const listeners = new WeakMap<AbortSignal, Set<() => void>>();

/**
 * Calls the listener when the signal aborts, or at once if it has already. Returns a function that removes the listener.
 * Listeners share one handler, since Node warns of a leak at the eleventh.
 */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (signal?.aborted) listener();
  if (!signal || signal.aborted) return () => {};
  const shared = listeners.get(signal) ?? new Set();
  if (!listeners.has(signal)) {
    listeners.set(signal, shared);
    signal.addEventListener("abort", () => {
      for (const notify of shared) notify();
    });
  }
  shared.add(listener);
  return () => void shared.delete(listener);
}

/** Loads a module when it is first needed. `import()` alone would resolve its name again on every call. */
export function onFirstUse<Module>(load: () => Promise<Module>): () => Promise<Module> {
  let loaded: Promise<Module> | undefined;
  return () => {
    loaded ??= load();
    return loaded;
  };
}
