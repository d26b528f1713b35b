import { errorCode, FabricError } from "../../guest-types/errors.js";
import type { Kernel } from "../../guest-types/kernels.js";
import { inBoth, spell } from "../../platform/declarations/wording.js";
import type { Entry } from "./backend.js";
import type { GuardCheck } from "./guards.js";
import { type ExpandArgs, PAGE } from "./inputs.js";
import type { Expanded, ExpandedEntry } from "./outputs.js";
import { isPinValid, pinnedCount, pinOf } from "./pin.js";
import type { RequestContext } from "./protocol.js";
import { resolveScope } from "./scope.js";
import { characterBoundary } from "./search/snippet.js";
import { addressedOperations, addressOf, commonFields, hasSelector, selectRows, unknownEntry } from "./selection.js";
import type { MemoryIndex } from "./store/memory-index.js";
import type { Row, Source } from "./store/sources.js";

/** The page budget charges this much for an entry's other fields, and for each operation. */
const OVERHEAD_CHARS = 200;

const WITHHELD = "[Withheld: this entry needs approval. Pass `withheld: true` to ask for it.]";

/** Summaries are withheld too, since one may quote the result of an earlier call. */
function withoutText(entry: Entry, kernel: Kernel): Entry {
  return {
    ...entry,
    text: spell(kernel, WITHHELD),
    operations: entry.operations.map(({ summary: _, ...call }) => call),
  };
}

function stalePointer(session: string): FabricError {
  const message = `The session ${session} was rewritten or removed after this pointer was made.`;
  return new FabricError("stale_pointer", message, { hint: "Search again for a new one." });
}

function sourceOf(
  index: MemoryIndex,
  context: RequestContext,
  { session, scope = "project", pin }: ExpandArgs,
): Source {
  const matchesPin = (source: Source): boolean => pin !== undefined && isPinValid(index.database, source, pin);
  try {
    const source = resolveScope(index, context, { scope, session, prefer: matchesPin }).sources[0] as Source;
    if (pin === undefined || matchesPin(source)) return source;
  } catch (error) {
    if (pin === undefined || !/^(?:unknown|ambiguous)_session$/.test(errorCode(error))) throw error;
  }
  throw stalePointer(session);
}

function operationsOf(source: Source, row: Row, { operations }: Entry, args: ExpandArgs): Partial<ExpandedEntry> {
  const named = addressedOperations(row, args.operationAddresses);
  const outOfRange = named.find((index) => index >= operations.length);
  if (outOfRange !== undefined) throw unknownEntry(source, `operation ${addressOf(row, outOfRange)}`);
  if (operations.length === 0) return {};
  const maxOperations = Math.ceil((args.maxChars ?? PAGE.chars) / OVERHEAD_CHARS);
  const shown = operations
    .map((operation, index) => ({ ...operation, address: addressOf(row, index) }))
    .filter((_, index) => (named.length > 0 ? named.includes(index) : index < maxOperations));
  return { operations: shown, operationCount: operations.length };
}

function chunkOf(row: Row, entry: Entry, start: number, end: number): ExpandedEntry {
  const { type, text, runId } = entry;
  const textRange = { start, end, total: text.length, complete: start === 0 && end === text.length };
  const active = row.active === 1;
  return {
    ...commonFields(row, entry),
    parentId: row.parent,
    type,
    active,
    runId,
    text: text.slice(start, end),
    textRange,
  };
}

export function expand(
  index: MemoryIndex,
  context: RequestContext,
  args: ExpandArgs,
  guardCheck: GuardCheck,
): Expanded {
  if (!hasSelector(args)) {
    const hint = inBoth(
      "For a whole session, pass entryRange: { first: 0 }, or use memory.walk.",
      'For a whole session, pass entryRange={"first": 0}.',
    );
    throw new FabricError(
      "invalid_arguments",
      "memory.expand needs indices, entryIds, operationAddresses or entryRange.",
      { hint },
    );
  }
  if (args.cursor !== undefined && !(/^\d{1,15}$/.test(args.cursor) && args.pin)) throw stalePointer(args.session);
  const source = sourceOf(index, context, args);
  // Later pages stop at the first page's entry count, so that paging ends however fast the session grows.
  const pin = args.cursor === undefined ? pinOf(source) : (args.pin as string);
  const { maxChars = PAGE.chars, textOffset = 0 } = args;
  const limit = Math.ceil(maxChars / OVERHEAD_CHARS) + 1;
  const rows = selectRows(index.database, source, args, {
    from: Number(args.cursor ?? 0),
    end: pinnedCount(pin),
    limit,
  });

  guardCheck.requireVerdicts(rows.map(({ guards }) => guards));

  const entries: ExpandedEntry[] = [];
  const page = (rest?: Row, offset?: number): Expanded => ({
    session: source.session,
    entryCount: source.count,
    entries,
    next: rest
      ? { ref: "memory.expand", args: { ...args, pin, cursor: `${rest.position}`, textOffset: offset } }
      : null,
  });
  let remainingChars = maxChars;
  for (const [row, whole] of index.read(source, rows)) {
    const isAllowed = guardCheck.allows(row.guards);
    const entry = isAllowed ? whole : withoutText(whole, context.kernel);
    const { text } = entry;
    const isFirst = entries.length === 0;
    // An entry is cut only if it is too long for a page of its own.
    if (remainingChars <= 0 || (!isFirst && text.length > remainingChars && text.length <= maxChars)) return page(row);
    const start = isFirst ? characterBoundary(text, Math.min(textOffset, text.length)) : 0;
    const end = characterBoundary(text, Math.min(text.length, start + remainingChars));
    if (end === start && end < text.length) return page(row);
    const calls = start === 0 ? operationsOf(source, row, entry, args) : {};
    if (isAllowed) guardCheck.use(row.guards);
    entries.push({ ...chunkOf(row, entry, start, end), ...calls, ...(!isAllowed && { withheld: true }) });
    if (end < text.length) return page(row, end);
    remainingChars -= end - start + OVERHEAD_CHARS * (1 + (calls.operations?.length ?? 0));
  }
  return page();
}

/** The arguments for the first page of `memory.walk`, from an entry's start. Only the program sees its pages, so they are large. */
export function walkArgs(args: ExpandArgs): ExpandArgs {
  const everything = hasSelector(args) ? {} : { entryRange: {} };
  return { maxChars: PAGE.maxChars, ...args, ...everything, textOffset: 0 };
}
