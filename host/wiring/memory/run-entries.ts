// Turns a run's journal rows into memory entries: its program, each call that has ended, and its result.

import { TOOL_NAME } from "../../../guest-types/tool-name.js";
import { type Entry, operationOf, plainText, usesMemory } from "../../../providers/memory/backend.js";
import { type Guard, SECRET } from "../../../providers/memory/guards.js";
import { programWritesSecret } from "../../../providers/memory/secret-text.js";
import type { Chunked, Entries, StoredCall, StoredRun } from "../../journal/records.js";
import type { RunGuards } from "./run-guards.js";

function callEntry(call: StoredCall, run: StoredRun, guards: Guard[] | undefined): Entry {
  const { index, ref, outcome, summary, args, digest, result, error, startMs, footprint } = call;
  const operation = operationOf({ ref, outcome, summary });
  // Arguments that were too long are kept only as the start of their JSON.
  const given = args === undefined || digest ? (args ?? summary) : plainText(JSON.parse(args));
  // The result may be another project's text, which was approved for that one call only.
  const isForeign = outcome !== "denied" && footprint.outside?.length;
  const value = usesMemory(ref) || isForeign ? "" : plainText(result?.value);
  const failure = error && (isForeign ? error.code : `${error.code}: ${error.message}`);
  return {
    id: `call-${index}`,
    type: "call",
    role: "call",
    tool: operation.tool,
    time: Math.round(run.started + startMs),
    text: [`[call ${ref}]`, given, `[${outcome}]`, failure ?? value].filter(Boolean).join("\n"),
    searchText: usesMemory(ref) ? "" : undefined,
    operations: [operation],
    guards,
  };
}

/** What `entriesOf` needs from the rest of a run. */
interface RunContext {
  /** Returns an entry with its large fields. */
  whole<Body extends Chunked>(body: Body): Body;
  /** Whether the run called `memory.*`. */
  usedMemory(): boolean;
  /** Whether the run read other projects' text. */
  isForeign(): boolean;
  /** The guards of its calls up to this row. Undefined if the entries are only read, and not indexed. */
  guards: RunGuards | undefined;
}

/** Returns the memory entries for one row of the journal. */
export function entriesOf(
  run: StoredRun,
  kind: string,
  body: string,
  { whole, usedMemory, isForeign, guards }: RunContext,
): Entry[] {
  if (kind === "calls") {
    const calls: Entries["calls"] = JSON.parse(body);
    return calls
      .filter(({ outcome }) => outcome !== "running")
      .map((call) => callEntry(whole(call), run, guards?.of(call)));
  }
  const tool = TOOL_NAME;
  if (kind === "start") {
    const { code, payloads } = whole<Entries["start"]>(JSON.parse(body));
    if (code === undefined) return [];
    const text = [code, plainText(payloads, "π")].filter(Boolean).join("\n");
    const searchText = usesMemory(code) ? "" : undefined;
    const own = { operations: [{ tool }], guards: programWritesSecret(code) ? [SECRET] : undefined };
    return [{ id: "program", type: kind, role: "program", tool, time: run.started, text, searchText, ...own }];
  }
  const end: Entries["end"] = JSON.parse(body);
  const text = isForeign()
    ? "[It read from other projects. runs.get gives its result, with approval.]"
    : (end.text ?? whole(end).text);
  const operations = [{ tool, outcome: run.status === "completed" ? "succeeded" : run.status }];
  const time = run.ended ?? run.started;
  const searchText = usedMemory() ? "" : undefined;
  const allGuards = guards && [...guards.all];
  return [{ id: "result", type: kind, role: "result", tool, time, text, searchText, operations, guards: allGuards }];
}
