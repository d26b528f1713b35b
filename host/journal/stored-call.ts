import { createHash } from "node:crypto";
import { statSync } from "node:fs";
import type { Footprint } from "../../guest-types/action.js";
import { clip } from "../../guest-types/clip.js";
import { isRecord } from "../../guest-types/json-schema.js";
import { pathOfResource } from "../../guest-types/resources.js";
import type { Call } from "../runs/call.js";
import type { StoredCall } from "./records.js";

const STORED_ARGUMENT_CHARS = 2000;

function sortKeys(_: string, value: unknown): unknown {
  return isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
}

/** Arguments in the form by which a later run knows them again. */
export function storedArguments(args: unknown): Pick<StoredCall, "args" | "digest"> {
  if (args === undefined) return {};
  const json = JSON.stringify(args, sortKeys);
  if (json.length <= STORED_ARGUMENT_CHARS) return { args: json };
  return { args: clip(json, STORED_ARGUMENT_CHARS), digest: createHash("sha256").update(json).digest("base64") };
}

/** The file that a call reads, if that is all that it touches. */
export function fileReadBy({ reads, writes }: Footprint): string | undefined {
  const only = reads?.length === 1 && !writes?.length ? reads[0] : undefined;
  return only === undefined || only.endsWith("*") ? undefined : pathOfResource(only);
}

/** Changes whenever the file does. */
export function stampOf(file: string): string {
  try {
    const { size, mtimeMs, ino } = statSync(file);
    return `${size}:${mtimeMs}:${ino}`;
  } catch {
    return "";
  }
}

/** Only a `whole` one can be replayed. */
export function storedCall(call: Call, whole: boolean): StoredCall {
  const { footprint, started, entry, result, facts, images } = call;
  const stored = Object.assign(call.record, { footprint, started, undoable: entry?.action.undoable });
  if (!whole || call.transient) return stored;
  return Object.assign(stored, storedArguments(call.args), call.replayed ? {} : { result, facts, images });
}
