// `workflow.parallel` and `workflow.pipeline`, whose callbacks cannot leave the guest.
import { FabricError } from "../../guest-types/errors.js";
import { task } from "./promises.js";

const NativePromise = Promise;

type Callback = (...args: unknown[]) => unknown;

/** The functions that call an action. As a stage, one gets only the value, since it would take the rest for its own arguments. */
export const actionStubs = new WeakSet<Callback>();

const isCallback = (value: unknown): value is Callback => typeof value === "function";
const invalid = (message: string, hint: string): FabricError => new FabricError("invalid_arguments", message, { hint });

function listOf(path: string, items: unknown): unknown[] {
  if (typeof items === "object" && items !== null && Symbol.iterator in items) return [...(items as unknown[])];
  const hint = items instanceof NativePromise ? "Put `await` before it." : "Give an array.";
  throw invalid(`The first argument of ${path} is not a list.`, hint);
}

function concurrencyOf(path: string, given: unknown): number {
  const { concurrency = Number.POSITIVE_INFINITY, ...others } =
    typeof given === "object" ? { ...given } : ({ concurrency: given } as Record<string, unknown>);
  const isLimit = typeof concurrency === "number" && concurrency >= 1;
  if (isLimit && Object.keys(others).length === 0) return Math.floor(concurrency);
  throw invalid(`The last argument of ${path} is not a limit.`, "Give a number from 1, or { concurrency }.");
}

/** Rejects at the first failure, while the other items go on. */
function mapLimited(items: unknown[], map: Callback, limit: number): Promise<unknown[]> {
  return task(async (watch) => {
    const results: unknown[] = items.map(() => undefined);
    let next = 0;
    await new NativePromise((resolve, reject) => {
      const startWorker = (): Promise<void> =>
        task(async (worker) => {
          while (next < items.length) {
            const index = next++;
            try {
              results[index] = await worker.on(map(items[index], index));
            } catch (error) {
              reject(error);
            }
          }
        });
      const workers = NativePromise.all(Array.from({ length: Math.min(limit, items.length) }, startWorker));
      watch.on(workers);
      workers.then(resolve, reject);
    });
    return results;
  });
}

export function parallel(path: string, [given, second, third]: unknown[]): Promise<unknown[]> {
  return task(async (watch) => {
    const items = listOf(path, given);
    if (!isCallback(second) && (third !== undefined || !items.every(isCallback)))
      throw invalid(
        `${path} takes functions, or items and then a function. It takes no promises, which have started already.`,
        "Write (items, (item) => …), or use Promise.all.",
      );
    // `paths.map(pi.read)` passes the list too, by which an action knows to drop the index.
    const map: Callback = isCallback(second)
      ? (item, index) => second(item, index, items)
      : (item) => (item as Callback)();
    const limit = concurrencyOf(path, isCallback(second) ? third : second);
    return watch.on(mapLimited(items, map, limit)) as Promise<unknown[]>;
  });
}

export function pipeline(path: string, [given, ...stages]: unknown[]): Promise<unknown[]> {
  return task(async (watch) => {
    const items = listOf(path, given);
    if (!stages.every(isCallback))
      throw invalid(`Each stage of ${path} must be a function.`, "Write (items, (value, item, index) => …, …).");
    const passThrough: Callback = (item, index) =>
      task(async (passage) => {
        let value = item;
        for (const stage of stages)
          value = await passage.on(actionStubs.has(stage) ? stage(value) : stage(value, item, index));
        return value;
      });
    return watch.on(mapLimited(items, passThrough, items.length)) as Promise<unknown[]>;
  });
}
