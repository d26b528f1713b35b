// The part of indexing that needs no database.
import type { Entry, ReadResult } from "../backend.js";
import { fold, partsOf } from "../search/words.js";
import { digestOf } from "./digest.js";

export interface Digested extends Pick<Entry, "id" | "parentId" | "isTraceCut" | "secretCalls" | "toolCallId"> {
  digest: number;
}

export interface Prepared extends Digested, Pick<Entry, "role" | "time" | "guards" | "guardsFromRun"> {
  tool: string | null;
  runId: string | null;
  /** The JSON that the filters query: each distinct call, once. */
  trace: string | null;
  whole: string;
  parts: string;
}

export function toDigested(entry: Entry): Digested {
  const { id, parentId, isTraceCut, secretCalls, toolCallId } = entry;
  return { id, parentId, isTraceCut, secretCalls, toolCallId, digest: digestOf(entry) };
}

export function toPrepared(entry: Entry): Prepared {
  const { role, time, tool = null, runId = null, operations, guards, guardsFromRun } = entry;
  const calls = operations.map((call) =>
    JSON.stringify([call.tool, call.ref, call.provider, call.action, call.outcome]),
  );
  const trace = calls.length > 0 ? `[${[...new Set(calls)]}]` : null;
  const whole = fold(entry.searchText ?? entry.text);
  return Object.assign(toDigested(entry), {
    role,
    time,
    tool,
    runId,
    trace,
    guards,
    guardsFromRun,
    whole,
    parts: partsOf(whole),
  });
}

export function* mapEntries<Result>(
  results: Iterable<ReadResult>,
  map: (entry: Entry) => Result,
): Generator<ReadResult<Result>> {
  for (const { entry, offset, length, resume, bytes } of results)
    yield { entry: typeof entry === "string" ? entry : map(entry), offset, length, resume, bytes };
}
