import { parse as parseToml, stringify as stringifyToml, TomlError } from "smol-toml";
import { isRecord } from "../../../guest-types/json-schema.js";
import { MAX_DEPTH, type Packed, pack, unpack } from "../../guest/web/packed-value.js";
import { TomlDate } from "../../guest/web/toml-date.js";
import { requireRoomToParse, requireRoomToWrite } from "./budget.js";
import { parseError, withDefaults } from "./format-errors.js";

const ITEM_OPENERS = /[,.=[{]/g;
const PARSE_DEFAULTS = { integersAsBigInt: "asNeeded" as boolean | "asNeeded" };
const STRINGIFY_DEFAULTS = { numbersAsFloat: false };

/** The parser adds the offset a second time, in brackets, as Temporal wants it. */
const dates = { from: (text: string) => new TomlDate(text.replace(/\[.*/, "")) };

/**
 * The parser's own dates turn 30 February into 1 March and drop microseconds. Its other mode hands each date's text
 * to `Temporal`, so that global is replaced for the length of the call.
 */
function withExactDates<T>(work: () => T): T {
  const real = Object.getOwnPropertyDescriptor(globalThis, "Temporal");
  const value = { ZonedDateTime: dates, PlainDateTime: dates, PlainDate: dates, PlainTime: dates };
  Object.defineProperty(globalThis, "Temporal", { value, configurable: true });
  try {
    return work();
  } finally {
    if (real) Object.defineProperty(globalThis, "Temporal", real);
    else Reflect.deleteProperty(globalThis, "Temporal");
  }
}

export function parse(text: string, options: object, limitBytes: number): Packed {
  const settings = withDefaults("TOML.parse", options, PARSE_DEFAULTS);
  requireRoomToParse("TOML", text, ITEM_OPENERS, limitBytes);
  try {
    return pack(withExactDates(() => parseToml(text, { ...settings, useLegacyDate: false, maxDepth: MAX_DEPTH })));
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    // The library has fields for the position, and gives the reason only in its message.
    const reason = /: (.*)/.exec(error.message)?.[1] ?? error.message;
    throw parseError("TOML", reason, text, error.line, error.column);
  }
}

/** The library would silently omit a key whose value is null. */
function refuseNull(value: unknown, path: string[]): void {
  if (value === null)
    throw new TypeError(`TOML has no null, and ${path.join(".")} is null. Delete it, or give it a value.`);
  if (typeof value !== "object") return;
  for (const [key, item] of Object.entries(value)) {
    path.push(key);
    refuseNull(item, path);
    path.pop();
  }
}

export function stringify(packed: Packed, options: object, limitBytes: number): string {
  if (!isRecord(packed.value)) throw new TypeError("TOML.stringify takes an object, as a document is a table.");
  requireRoomToWrite("TOML", packed.value, { prefixOf: (key) => key.length + 1 }, limitBytes);
  refuseNull(packed.value, []);
  return stringifyToml(unpack(packed), withDefaults("TOML.stringify", options, STRINGIFY_DEFAULTS));
}
