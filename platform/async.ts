export const POLL_MS = 50;

/** Waits for `work`, or for as long as is given. */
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

/** Returns a function that removes the listener. Listeners share one handler, since Node warns of a leak at the eleventh. */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (!signal) return () => {};
  const own = listeners.get(signal) ?? new Set();
  if (!listeners.has(signal)) {
    listeners.set(signal, own);
    signal.addEventListener("abort", () => {
      for (const each of own) each();
    });
  }
  own.add(listener);
  return () => void own.delete(listener);
}

/** Loads a module when it is first needed. `import()` alone would resolve its name again on every call. */
export function onFirstUse<Module>(load: () => Promise<Module>): () => Promise<Module> {
  let loaded: Promise<Module> | undefined;
  return () => {
    loaded ??= load();
    return loaded;
  };
}
