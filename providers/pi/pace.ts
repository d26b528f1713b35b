import { setImmediate as nextTick } from "node:timers/promises";

const SLICE_MS = 5;

let sliceEnd: number | undefined;

/** Starts `work` once the host's thread can spare it. A hundred processes started in one go would hold that thread for most of a second. */
export async function paced<T>(work: () => T | Promise<T>): Promise<T> {
  while (sliceEnd !== undefined && performance.now() > sliceEnd) await nextTick();
  if (sliceEnd === undefined) {
    sliceEnd = performance.now() + SLICE_MS;
    setImmediate(() => {
      sliceEnd = undefined;
    });
  }
  return work();
}
