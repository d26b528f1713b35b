import { createHash } from "node:crypto";
import type { Footprint } from "../../guest-types/action.js";
import { isRecord } from "../../guest-types/json-schema.js";
import { pathOfResource } from "../../guest-types/resources.js";
import { isLight, type JsonFormat, jsonChunksOf, quotedChunksOf } from "../../platform/scheduler/large-value.js";
import { type Steps, sorted } from "../../platform/scheduler/steps.js";
import { clip } from "../../platform/values/clip.js";
import type { Call } from "../model/call.js";
import type { CallRecord } from "../model/outcome.js";
import type { StoredCall } from "./records.js";

/** This limit is part of the format. Longer arguments are matched by digest, and memory searches only this much. */
const STORED_ARGUMENT_CHARS = 2000;

export type StoredArguments = Pick<StoredCall, "args" | "digest">;
/** The fields of a call that can be large. */
export type LargeFields = Pick<StoredCall, "result" | "thrown" | "facts" | "images">;

function withSortedKeys<Value>(value: Value): Value {
  if (!isRecord(value)) return value;
  const keys = Object.keys(value);
  if (keys.every((key, at) => at === 0 || (keys[at - 1] as string) < key)) return value;
  return Object.fromEntries(keys.sort().map((key) => [key, value[key]])) as Value;
}

const isArrayIndex = (key: string): boolean => `${+key >>> 0}` === key && +key !== 2 ** 32 - 1;

const CANONICAL: JsonFormat = {
  light: (value) => JSON.stringify(value, (_, member) => withSortedKeys(member)),
  long: quotedChunksOf,
  // An object lists its array-index keys first and in numeric order, so only the other keys are sorted.
  *sortKeys(keys) {
    const firstName = keys.findIndex((key) => !isArrayIndex(key));
    if (firstName < 0) return keys;
    return keys.slice(0, firstName).concat(yield* sorted(keys.slice(firstName), (a, b) => (a < b ? -1 : 1)));
  },
};

/** Encodes arguments in the canonical form by which a resumed run matches them. */
export function* storedArguments(args: unknown): Steps<StoredArguments> {
  if (args === undefined) return {};
  const whole = isLight(args) ? CANONICAL.light(args) : undefined;
  if (whole !== undefined && whole.length <= STORED_ARGUMENT_CHARS) return { args: whole };
  const hash = createHash("sha256");
  let start = "";
  for (const text of whole === undefined ? jsonChunksOf(args, CANONICAL) : [whole]) {
    if (start.length <= STORED_ARGUMENT_CHARS) start += text;
    hash.update(text);
    if (whole === undefined) yield;
  }
  return { args: clip(start, STORED_ARGUMENT_CHARS), digest: hash.digest("base64") };
}

/** The file that a call reads, if that is all that it touches. */
export function fileReadBy({ reads, writes }: Footprint): string | undefined {
  const only = reads?.length === 1 && !writes?.length ? reads[0] : undefined;
  return only === undefined || only.endsWith("*") ? undefined : pathOfResource(only);
}

/** A failed call made no change, unless its error says that this is unknown. */
function isUnmade({ change, outcome, error, action, hadNoEffect }: Call): boolean {
  if (!change || !action?.definition.undoable) return false;
  return outcome === "failed" ? error?.code !== "indeterminate" : outcome === "cancelled" && hadNoEffect;
}

/** Returns a call's record, without its arguments and large fields. */
export function storedCall(call: Call): StoredCall {
  const { footprint, started, action, versions, discloses } = call;
  const unmade = isUnmade(call) || undefined;
  const partial = call.isPartial || undefined;
  const undoable = action?.definition.undoable;
  const isBackground = (call.risk === "execute" && Object(call.args).background === true) || undefined;
  return Object.assign(call.record, {
    footprint,
    started,
    undoable,
    unmade,
    partial,
    versions,
    discloses,
    isBackground,
  });
}

/** Up to journal version 2, a core tool's result could hold a notice, which the call remembered. */
export function upgradeVersion2Result(call: StoredCall): StoredCall {
  const fact = call.facts?.find((one) => typeof Object(one).notice === "string");
  const { notice, warning } = Object(fact);
  const value = call.result?.value;
  const readsFiles = call.risk === "read" && call.footprint.reads?.some((resource) => resource.startsWith("fs:"));
  // Any provider may remember a `notice`. A core tool's had such a warning, or else followed the text of a file.
  const isFromCoreTool =
    fact && (/ was cut (?:short|in the middle)/.test(warning) || (readsFiles && notice[0] === "["));
  if (!isFromCoreTool || notice.startsWith("[image/")) return call;
  const end = `\n\n${notice}`;
  // With a warning, a cap had cut the result. Without one, only the caller's own `limit` had.
  const isWhole =
    !warning || (/limit reached/.test(notice) && !/KB|truncated/.test(notice) && /"limit":/.test(`${call.args}`));
  return isWhole && typeof value === "string" && value.endsWith(end)
    ? { ...call, result: { value: value.slice(0, -end.length) } }
    : { ...call, partial: true };
}

export function largeFieldsOf({ replayed, result, facts, images }: Call): LargeFields {
  return replayed ? {} : { result, facts, images };
}

/** Drops the fields that only the journal needs. */
export function recordOf({
  digest,
  footprint,
  started,
  undoable,
  result,
  facts,
  images,
  stamp,
  versions,
  partial,
  unmade,
  apart,
  discloses,
  isBackground,
  ...record
}: StoredCall): CallRecord & { args?: string } {
  return record;
}
