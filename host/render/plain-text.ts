// A program gets a command's output exactly, and may return any piece of it. So the whole result is made plain for the model.
import { isRecord } from "../../guest-types/json-schema.js";
import { STEP_BYTES, type Steps } from "../../platform/scheduler/steps.js";
import { hasTerminalControls, plainText, TERMINAL_TEXT } from "../../platform/terminal-text.js";
import { keysOf } from "../../platform/values/many-keys.js";
import type { Ending } from "../model/outcome.js";
import type { Run } from "../model/run.js";

function* plainInSteps(text: string): Steps<string> {
  let plain = "";
  for (let from = 0; from < text.length; yield) {
    const to = text.indexOf("\n", from + STEP_BYTES) + 1 || text.length;
    plain += plainText(text.slice(from, to));
    from = to;
  }
  return plain;
}

/** Returns the same object if nothing in it changes. */
function* plainValue(value: unknown): Steps<unknown> {
  if (typeof value === "string") return hasTerminalControls(value) ? yield* plainInSteps(value) : value;
  if (!Array.isArray(value) && !isRecord(value)) return value;
  let copy: object | undefined;
  let visited = 0;
  for (const key of Array.isArray(value) ? value.keys() : keysOf(value)) {
    if (visited++ % 256 === 0) yield;
    const member = Reflect.get(value, key);
    const plain = yield* plainValue(member);
    if (Object.is(plain, member)) continue;
    copy ??= Array.isArray(value) ? [...value] : { ...value };
    Reflect.set(copy, key, plain);
  }
  return copy ?? value;
}

export function* withPlainText(run: Run, ending: Ending): Steps<Ending> {
  if (![...run.remembered.values()].some((facts) => facts.includes(TERMINAL_TEXT))) return ending;
  const plain = (yield* plainValue(ending)) as Ending;
  if (plain !== ending) run.notes.add("Shown without colour codes and overwritten text. The program had them.");
  return plain;
}
