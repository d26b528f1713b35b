// The globals `YAML` and `TOML`. The parsers run outside the guest, where they are many times faster.
import { MiB } from "../../../guest-types/limits.js";
import { callBuiltin } from "./call-builtin.js";
import { pack, unpack } from "./packed-value.js";

/** Even one string can cost a parser many times its length, in memory that the guest's own limit does not cover. */
const MAX_TEXT_CHARS = 16 * MiB;

function textFor(method: string, text: unknown): string {
  if (typeof text !== "string")
    throw new TypeError(`${method} takes a string, not ${text === null ? null : typeof text}.`);
  if (text.length > MAX_TEXT_CHARS)
    throw new RangeError(`${method} takes up to ${MAX_TEXT_CHARS / MiB} MiB of text. Parse it in parts.`);
  return text;
}

/** Other arguments are ignored, as in `texts.map(YAML.parse)`. */
function optionsOf(given: unknown): object {
  if (typeof given === "function" || Array.isArray(given))
    throw new TypeError("YAML and TOML take no reviver or replacer. Change the value itself.");
  return typeof given === "object" ? { ...given } : {};
}

function parseAll(text: unknown, options?: unknown): unknown[] {
  return unpack(callBuiltin("parseAllYaml", textFor("YAML.parseAll", text), optionsOf(options))) as unknown[];
}

function stringify(value: unknown, options?: unknown, layout?: unknown): string | undefined {
  const isMapCallback = typeof options === "number" && Array.isArray(layout);
  const settings = (isMapCallback ? [] : [options, layout]).map((given) =>
    typeof given === "number" ? { indent: given } : optionsOf(given),
  );
  const packed = pack(value);
  return packed.value === undefined ? undefined : callBuiltin("stringifyYaml", packed, Object.assign({}, ...settings));
}

export const YAML = {
  parse: (text: unknown, options?: unknown): unknown =>
    unpack(callBuiltin("parseYaml", textFor("YAML.parse", text), optionsOf(options))),
  parseAll,
  /** Gives documents in the shape that the `yaml` package gives them. */
  parseAllDocuments: (text: unknown, options?: unknown): object[] =>
    parseAll(text, options).map((value) => ({
      errors: [],
      toJS: () => value,
      toJSON: () => value,
      toString: () => stringify(value),
    })),
  stringify,
};

export const TOML = {
  parse: (text: unknown, options?: unknown): unknown =>
    unpack(callBuiltin("parseToml", textFor("TOML.parse", text), optionsOf(options))),
  stringify: (value: unknown, options?: unknown): string =>
    callBuiltin("stringifyToml", pack(value), optionsOf(options)),
};
