// The guest code for QuickJS: the common guest, and the globals that this engine lacks or gets wrong.
import type { Bridge, Guest } from "../protocol.js";
import { fail } from "./ending.js";
import { createGuest } from "./guest.js";
import { defineHidden, link } from "./link.js";
import { offloadSorting } from "./offload/collation.js";
import { offloadRegExps } from "./offload/regexp.js";
import { task } from "./promises.js";
import { repairBigInt } from "./web/big-int.js";
import { type BuiltinBridge, connectBuiltins } from "./web/call-builtin.js";
import { repairDates } from "./web/dates.js";
import { digest } from "./web/digest.js";
import { atob, btoa, TextDecoder, TextEncoder } from "./web/encoding.js";
import { installIntl } from "./web/intl.js";
import { repairJson } from "./web/json.js";
import { installLazyGlobals } from "./web/lazy-globals.js";
import { structuredClone } from "./web/structured-clone.js";
import { nameExpression } from "./web/type-errors.js";
import { URL, URLSearchParams } from "./web/url.js";

async function queueMicrotask(callback: () => void): Promise<void> {
  await undefined;
  try {
    callback();
  } catch (error) {
    fail(error);
  }
}

type Mapper = (item: unknown, index: number) => unknown;

function fromAsync(
  items: AsyncIterable<unknown> | ArrayLike<unknown>,
  map?: Mapper,
  thisArg?: unknown,
): Promise<unknown[]> {
  return task(async () => {
    const iterable = Symbol.asyncIterator in Object(items) || Symbol.iterator in Object(items);
    const results: unknown[] = [];
    for await (const item of iterable ? (items as AsyncIterable<unknown>) : Array.from(items as ArrayLike<unknown>)) {
      results.push(map ? await map.call(thisArg, item, results.length) : item);
    }
    return results;
  });
}

export function boot(send: Bridge["send"], call: Bridge["call"], log: Bridge["log"], builtin: BuiltinBridge): Guest {
  connectBuiltins(builtin);
  link.reword = nameExpression;
  installLazyGlobals(builtin);
  installIntl();
  offloadRegExps();
  offloadSorting();
  repairBigInt();
  repairDates();
  repairJson();
  defineHidden(globalThis, { URL, URLSearchParams, TextEncoder, TextDecoder, atob, btoa, structuredClone });
  defineHidden(globalThis, { crypto: { subtle: { digest } }, performance: {} });
  defineHidden(globalThis, { queueMicrotask: (callback: () => void): void => void queueMicrotask(callback) });
  defineHidden(Array, { fromAsync });
  // An error already has its stack from where it was made.
  defineHidden(Error, { captureStackTrace: () => {} });
  Reflect.deleteProperty(globalThis, "InternalError");
  Reflect.deleteProperty(globalThis, "SharedArrayBuffer");
  return createGuest({ send, call, log }, () => false);
}
