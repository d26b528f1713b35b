// What the results of the built-in actions show. It goes by ref, since a recorded call may outlive its provider.
import { resolve } from "node:path";
import { fileResource, pathOfResource } from "../../guest-types/resources.js";
import type { RecordedCall, RecordedRun } from "../model/ports.js";
import type { RunRecords } from "../runs/disclosures.js";

const GREP_MATCH_FILE = /^(.{1,4096}?):\d+: /gm;

/** The resources whose content a call's result may show. Undefined if the record cannot tell. */
export function recordedReads(
  run: RecordedRun,
  call: RecordedCall,
  records: RunRecords,
): readonly string[] | undefined {
  const { ref, outcome, footprint, discloses, replayed } = call;
  const { reads = [], writes = [], unknown } = footprint;
  // These show what they write, and release 0.1.0 recorded no read for them.
  if (ref === "pi.edit" || ref === "runs.stop") return writes;
  // Such a footprint names the folder of a command or a child. A move or a copy shows nothing of what it read.
  if (unknown || ref === "pi.move" || ref === "pi.copy") return [];
  if (discloses || outcome !== "succeeded") return reads;
  // The rest is for calls that did not record what they disclosed: those of release 0.1.0, and overrides in Pi.
  if (ref.startsWith("memory.") && ref !== "memory.sessions") return undefined;
  if (ref !== "pi.grep" || !reads.some((resource) => resource.endsWith("/**"))) return reads;
  const text = replayed ? undefined : records.whole(run.id, call).result?.value;
  if (typeof text !== "string") return undefined;
  const names = new Set(Array.from(text.matchAll(GREP_MATCH_FILE), ([, name]) => name as string));
  // Release 0.1.0 named the files from the folder that was searched.
  const root = pathOfResource(reads[0] as string) ?? run.workspace;
  return [...reads, ...[...names].map((name) => fileResource(resolve(root, name)))];
}
