import { errorCode, FabricError } from "../../guest-types/errors.js";
import type { Clearance } from "./guards.js";
import { type ExpandArgs, PAGE } from "./inputs.js";
import type { Entry } from "./origin.js";
import type { Expanded, ExpandedEntry } from "./outputs.js";
import { pinHolds, pinnedCount, pinOf } from "./pin.js";
import type { RequestContext } from "./protocol.js";
import { viewOf } from "./scope.js";
import { wholeCharacterAt } from "./search/snippet.js";
import { addressed, addressOf, hasSelector, placeOf, selectRows, unknownEntry } from "./selection.js";
import type { MemoryIndex } from "./store/memory-index.js";
import type { Row, Source } from "./store/sources.js";

/** What an entry's other fields, and each operation, are taken to cost of a page. */
const OVERHEAD_CHARS = 200;

const WITHHELD = "[Withheld: this entry needs approval. Pass `withheld: true` to ask for it.]";

/** A call's summary may quote what an earlier call gave. */
function withoutText(entry: Entry): Entry {
  return { ...entry, text: WITHHELD, operations: entry.operations.map(({ summary: _, ...call }) => call) };
}

function stale(session: string): FabricError {
  return new FabricError(
    "stale_pointer",
    `The session ${session} was rewritten or removed after this pointer was made.`,
    {
      hint: "Search again for a new one.",
    },
  );
}

function sourceOf(
  library: MemoryIndex,
  standpoint: RequestContext,
  { session, scope = "project", pin }: ExpandArgs,
): Source {
  const holds = (source: Source): boolean => pin !== undefined && pinHolds(library.database, source, pin);
  try {
    const source = viewOf(library, standpoint, { scope, session, prefer: holds }).sources[0] as Source;
    if (pin === undefined || holds(source)) return source;
  } catch (error) {
    if (pin === undefined || !/^(?:unknown|ambiguous)_session$/.test(errorCode(error))) throw error;
  }
  throw stale(session);
}

function operationsOf(source: Source, row: Row, { operations }: Entry, args: ExpandArgs): Partial<ExpandedEntry> {
  const named = addressed(row, args.operationAddresses);
  const beyond = named.find((index) => index >= operations.length);
  if (beyond !== undefined) throw unknownEntry(source, `operation ${addressOf(row, beyond)}`);
  if (operations.length === 0) return {};
  const most = Math.ceil((args.maxChars ?? PAGE.chars) / OVERHEAD_CHARS);
  const shown = operations
    .map((operation, index) => ({ ...operation, address: addressOf(row, index) }))
    .filter((_, index) => (named.length > 0 ? named.includes(index) : index < most));
  return { operations: shown, operationCount: operations.length };
}

function chunkOf(row: Row, entry: Entry, start: number, end: number): ExpandedEntry {
  const { type, text, runId } = entry;
  const textRange = { start, end, total: text.length, complete: start === 0 && end === text.length };
  const active = row.active === 1;
  return { ...placeOf(row, entry), parentId: row.parent, type, active, runId, text: text.slice(start, end), textRange };
}

export function expand(
  library: MemoryIndex,
  standpoint: RequestContext,
  args: ExpandArgs,
  clearance: Clearance,
): Expanded {
  if (!hasSelector(args)) {
    throw new FabricError(
      "invalid_arguments",
      "memory.expand needs indices, entryIds, operationAddresses or entryRange.",
      {
        hint: "For a whole session, pass entryRange: { first: 0 }, or use memory.walk.",
      },
    );
  }
  if (args.cursor !== undefined && !(/^\d{1,15}$/.test(args.cursor) && args.pin)) throw stale(args.session);
  const source = sourceOf(library, standpoint, args);
  // Later pages stop where the session ended at the first, so that paging ends however fast it grows.
  const pin = args.cursor === undefined ? pinOf(source) : (args.pin as string);
  const { maxChars = PAGE.chars, textOffset = 0 } = args;
  const limit = Math.ceil(maxChars / OVERHEAD_CHARS) + 1;
  const rows = selectRows(library.database, source, args, {
    from: Number(args.cursor ?? 0),
    end: pinnedCount(pin),
    limit,
  });

  clearance.requireVerdicts(rows.map(({ guards }) => guards));

  const entries: ExpandedEntry[] = [];
  const page = (rest?: Row, offset?: number): Expanded => ({
    session: source.session,
    entryCount: source.count,
    entries,
    next: rest
      ? { ref: "memory.expand", args: { ...args, pin, cursor: `${rest.position}`, textOffset: offset } }
      : null,
  });
  let room = maxChars;
  for (const [row, whole] of library.read(source, rows)) {
    const isOpen = clearance.opens(row.guards);
    const entry = isOpen ? whole : withoutText(whole);
    const { text } = entry;
    const isFirst = entries.length === 0;
    // An entry is cut only if it is too long for a page of its own.
    if (room <= 0 || (!isFirst && text.length > room && text.length <= maxChars)) return page(row);
    const start = isFirst ? wholeCharacterAt(text, Math.min(textOffset, text.length)) : 0;
    const end = wholeCharacterAt(text, Math.min(text.length, start + room));
    if (end === start && end < text.length) return page(row);
    const calls = start === 0 ? operationsOf(source, row, entry, args) : {};
    if (isOpen) clearance.use(row.guards);
    entries.push({ ...chunkOf(row, entry, start, end), ...calls, ...(!isOpen && { withheld: true }) });
    if (end < text.length) return page(row, end);
    room -= end - start + OVERHEAD_CHARS * (1 + (calls.operations?.length ?? 0));
  }
  return page();
}

/** The first page of a walk. Its pages are large, since only the program sees them, and it starts no entry midway. */
export function startWalk(
  library: MemoryIndex,
  standpoint: RequestContext,
  args: ExpandArgs,
  clearance: Clearance,
): Expanded {
  const everything = hasSelector(args) ? {} : { entryRange: {} };
  return expand(library, standpoint, { maxChars: PAGE.mostChars, ...args, ...everything, textOffset: 0 }, clearance);
}
