import type { Readable } from "node:stream";
import { FabricError } from "../../../guest-types/errors.js";
import { isRecord } from "../../../guest-types/json-schema.js";
import { LineSplitter } from "../../../platform/line-splitter.js";
import { yieldIfBusy } from "../../../platform/scheduler/time-slices.js";
import { tryOr } from "../../../platform/try-or.js";
import { AGENT_LIMITS } from "../model/limits.js";

/** A failed parse is slow, so only lines that start like an object are parsed. */
const OBJECT = /^\s*\{/;

interface Reader {
  receive(value: Record<string, unknown>): void;
  /** Receives the error for a line that is too long. Reading continues after that line. */
  refuse(error: FabricError): void;
  /** The reader calls this before it yields to the event loop with input left to read. */
  onPause?(): void;
  /** A line whose start matches is dropped unread, at any length. */
  ignored?: RegExp;
}

function parsed(line: string): unknown {
  return tryOr(() => JSON.parse(line), undefined);
}

/** Reads a JSON object from each line. Any other line is skipped, and so is an unfinished last one. */
export async function readJsonLines(stream: Readable, { receive, refuse, onPause, ignored }: Reader): Promise<void> {
  const onTooLong = (): void => {
    const limit = AGENT_LIMITS.lineChars.toLocaleString("en");
    refuse(new FabricError("limit_exceeded", `One of its messages is over the limit of ${limit} characters.`));
  };
  const lines = new LineSplitter(AGENT_LIMITS.lineChars, onTooLong, ignored);
  for await (const chunk of stream.setEncoding("utf8") as AsyncIterable<string>) {
    for (const line of lines.add(chunk)) {
      const value = OBJECT.test(line) ? parsed(line) : undefined;
      if (isRecord(value)) receive(value);
      const pause = yieldIfBusy();
      if (!pause) continue;
      onPause?.();
      await pause;
    }
  }
}
