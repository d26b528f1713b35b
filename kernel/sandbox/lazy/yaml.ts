// Programs' YAML, with the options named as in the `yaml` package. That package is ten times slower than
// js-yaml, and quadratic in the keys of a mapping and in aliases.
import {
  constructFromEvents,
  DEFAULT_SCALAR_STYLE_RULES,
  DUMP_SCHEMA,
  dump,
  EVENT_ID,
  type Event,
  mergeTag,
  parseEvents,
  SCALAR_STYLE,
  type ScalarLayout,
  strTag,
  YAMLException,
} from "js-yaml";
import { MAX_DEPTH, type Packed, pack, unpack } from "../../guest/web/packed-value.js";
import { BYTES_PER_ITEM, requireRoomToParse, requireRoomToWrite } from "./budget.js";
import { parseError, withDefaults } from "./format-errors.js";
import { schemaWith } from "./yaml-schema.js";

const ITEM_OPENERS = /[,:[{]|[?-]\s|\.{3}/g;
/** The library tests each string with patterns that overflow the stack on a somewhat longer one. */
const MAX_STRING_CHARS = 1_500_000;
const PARSE_DEFAULTS = { merge: true, uniqueKeys: true, intAsBigInt: false };
const STRINGIFY_DEFAULTS = { indent: 2, indentSeq: true, lineWidth: 0, singleQuote: false, sortMapEntries: false };
const SCHEMA = schemaWith(false).withTags(mergeTag);

function refuseSecondDocument(events: Event[], text: string): void {
  const second = events.findIndex(({ type }, index) => index > 0 && type === EVENT_ID.DOCUMENT);
  if (second < 0) return;
  const content = events[second + 1] as { start?: number; valueStart?: number };
  const start = content.start ?? content.valueStart ?? -1;
  const reason = "this is a second document. Use YAML.parseAll for a list of them.";
  YAMLException.throwAt(text, start < 0 ? text.trimEnd().length : start, reason);
}

function documentsOf(given: string, options: object, limitBytes: number, onlyOne: boolean): unknown[] {
  const { merge, uniqueKeys, intAsBigInt } = withDefaults("YAML.parse", options, PARSE_DEFAULTS);
  const schema = merge && !intAsBigInt ? SCHEMA : schemaWith(intAsBigInt).withTags(merge ? mergeTag : []);
  const source = given.replace(/^\ufeff/, "");
  requireRoomToParse("YAML", source, ITEM_OPENERS, limitBytes);
  // Each merge copies its keys, so a short text can make many.
  const maxTotalMergeKeys = Math.floor(limitBytes / BYTES_PER_ITEM);
  try {
    const events = parseEvents(source, { maxDepth: MAX_DEPTH });
    if (onlyOne) refuseSecondDocument(events, source);
    return constructFromEvents(events, { source, schema, json: !uniqueKeys, maxTotalMergeKeys });
  } catch (error) {
    if (!(error instanceof YAMLException && error.mark)) throw error;
    throw parseError("YAML", error.reason, source, error.mark.line + 1, error.mark.column + 1);
  }
}

export const parse = (text: string, options: object, limitBytes: number): Packed =>
  pack(documentsOf(text, options, limitBytes, true)[0] ?? null);
export const parseAll = (text: string, options: object, limitBytes: number): Packed =>
  pack(documentsOf(text, options, limitBytes, false));

/** Many tools still read YAML 1.1, where `no` and `22:22` are not strings. Keys stay bare, as a workflow's `on`. */
function quoteForOlderReaders(layout: ScalarLayout): void {
  const { node, isKey, style, presenterOptions } = layout;
  if (isKey || style !== SCALAR_STYLE.PLAIN || node.tag !== strTag.tagName) return;
  if (DUMP_SCHEMA.checkImplicitScalarTag(node.value).tagName === strTag.tagName) return;
  layout.style = presenterOptions.quoteStyle === "single" ? SCALAR_STYLE.SINGLE_QUOTED : SCALAR_STYLE.DOUBLE_QUOTED;
}

export function stringify({ value, specials }: Packed, options: object, limitBytes: number): string {
  const settings = withDefaults("YAML.stringify", options, STRINGIFY_DEFAULTS);
  const { indent, indentSeq, lineWidth, singleQuote, sortMapEntries } = settings;
  if (!Number.isInteger(indent) || indent < 1) throw new RangeError("YAML's indent must be a whole number from 1 up.");
  const breaks = lineWidth > 0 ? /\s/g : /\n/g;
  requireRoomToWrite("YAML", value, { prefixOf: () => indent, breaks, maxStringChars: MAX_STRING_CHARS }, limitBytes);
  // The core schema has no dates, so they stay text.
  return dump(unpack({ value, specials: specials.filter(([kind]) => kind !== "date") }), {
    schema: SCHEMA,
    noRefs: true,
    indent,
    seqNoIndent: !indentSeq,
    lineWidth: lineWidth > 0 ? lineWidth : -1,
    quoteStyle: singleQuote ? "single" : "double",
    sortKeys: sortMapEntries,
    scalarStyleRules: [...Object.values(DEFAULT_SCALAR_STYLE_RULES), quoteForOlderReaders],
  });
}
