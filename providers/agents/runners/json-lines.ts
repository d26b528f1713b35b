import type { Readable } from "node:stream";
import { FabricError } from "../../../guest-types/errors.js";
import { isRecord } from "../../../guest-types/json-schema.js";
import { yieldIfBusy } from "../../../platform/scheduler/pace.js";
import { AGENT_LIMITS } from "../model/limits.js";

/** Enough of a line to tell its kind. */
const HEAD_CHARS = 64;
/** A failed parse is slow, so plain noise is not tried. */
const OBJECT = /^\s*\{/;

interface Reader {
  receive(value: Record<string, unknown>): void;
  /** Gets the refusal of a line that is too long. The reading goes on after that line. */
  refuse(error: FabricError): void;
  /** Called whenever it is about to let other work run, with more to read. */
  onPause?(): void;
  /** A line whose start matches is dropped unread, at any length. */
  ignored?: RegExp;
}

function parsed(line: string): unknown {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}

/**
 * Reads a JSON object from each line. Only a line feed ends one, since JSON may hold U+2028 as it is. Any other line is
 * noise, and so is an unfinished last one.
 */
export async function readJsonLines(stream: Readable, { receive, refuse, onPause, ignored }: Reader): Promise<void> {
  let [line, head, isDropped] = ["", "", false];
  for await (const chunk of stream.setEncoding("utf8") as AsyncIterable<string>) {
    for (let start = 0; start < chunk.length; ) {
      const end = chunk.indexOf("\n", start);
      const piece = chunk.slice(start, end < 0 ? undefined : end);
      start += piece.length + 1;
      if (head.length < HEAD_CHARS) {
        head += piece.slice(0, HEAD_CHARS);
        isDropped = ignored?.test(head) ?? false;
      }
      if (!isDropped && line.length + piece.length > AGENT_LIMITS.lineChars) {
        isDropped = true;
        const limit = AGENT_LIMITS.lineChars.toLocaleString("en");
        refuse(new FabricError("limit_exceeded", `One of its messages is over the limit of ${limit} characters.`));
      }
      line = isDropped ? "" : line + piece;
      if (end >= 0) {
        const value = !isDropped && OBJECT.test(head) ? parsed(line) : undefined;
        [line, head, isDropped] = ["", "", false];
        if (isRecord(value)) receive(value);
      }
      const pause = yieldIfBusy();
      if (!pause) continue;
      onPause?.();
      await pause;
    }
  }
}
