// Turns the selectors of `memory.expand` into rows.
import { FabricError } from "../../guest-types/errors.js";
import type { Entry } from "./backend.js";
import type { ExpandArgs } from "./inputs.js";
import type { Hit } from "./outputs.js";
import type { IndexDatabase } from "./store/database.js";
import type { Row, Source } from "./store/sources.js";

const ADDRESS = /^(.+)\/(\d+)$/s;

export function addressOf(row: Row, operation: number): string {
  return `${row.name}/${operation}`;
}

/** Returns the indices of the row's operations that these addresses name. */
export function addressedOperations(row: Row, addresses: string[] = []): number[] {
  return addresses.flatMap((address) => {
    const [, name, operation] = ADDRESS.exec(address) ?? [];
    return name === row.name ? [Number(operation)] : [];
  });
}

export function commonFields(row: Row, entry: Entry): Pick<Hit, "entryId" | "index" | "role" | "tool" | "timestamp"> {
  const timestamp = new Date(entry.time).toISOString();
  return { entryId: row.name, index: row.position, role: entry.role, tool: entry.tool ?? null, timestamp };
}

export function unknownEntry({ session, count }: Source, what: string): FabricError {
  return new FabricError("unknown_entry", `The session ${session} has no ${what.slice(0, 200)}.`, {
    hint: `It has ${count} entries, and indices start at 0.`,
  });
}

export function hasSelector({ index, indices, entryIds, operationAddresses, entryRange }: ExpandArgs): boolean {
  return [index, indices, entryIds, operationAddresses, entryRange].some((selector) => selector !== undefined);
}

function chosenRanges(database: IndexDatabase, source: Source, args: ExpandArgs): [number, number][] {
  const { index, indices = [], entryIds = [], operationAddresses = [], entryRange } = args;
  const names = [...entryIds, ...operationAddresses.map((address) => ADDRESS.exec(address)?.[1])];
  const malformed = operationAddresses.find((address) => !ADDRESS.test(address));
  if (malformed !== undefined) throw unknownEntry(source, `operation ${JSON.stringify(malformed)}`);
  const sql = "SELECT name, position FROM entries WHERE source = ? AND name IN (SELECT value FROM json_each(?))";
  const rows = names.length > 0 ? database.all<Row>(sql, source.id, JSON.stringify(names)) : [];
  const missing = names.find((name) => !rows.some((row) => row.name === name));
  if (missing !== undefined) throw unknownEntry(source, `entry ${JSON.stringify(missing)}`);

  const positions = [...indices, ...(index === undefined ? [] : [index]), ...rows.map(({ position }) => position)];
  const outOfRange = [...positions, entryRange?.first || -1].find((position) => position >= source.count);
  if (outOfRange !== undefined) throw unknownEntry(source, `index ${outOfRange}`);
  const ranges = positions.map((position): [number, number] => [position, position]);
  if (!entryRange) return ranges;
  const { first = 0, last = Math.max(first, source.count) } = entryRange;
  if (last < first) throw new FabricError("invalid_arguments", "/entryRange: `last` is less than `first`.");
  return [...ranges, [first, last]];
}

/** Returns the first `limit` selected rows whose positions are at least `from` and below `end`. */
export function selectRows(
  database: IndexDatabase,
  source: Source,
  args: ExpandArgs,
  { from, end, limit }: { from: number; end: number; limit: number },
): Row[] {
  const { before = 0, after = 0, branches } = args;
  const shown = `FROM entries WHERE source = ?${branches === "active" ? " AND active" : ""}`;
  const neighbour = (side: "before" | "after", position: number, steps: number): number | undefined => {
    if (steps === 0) return position;
    const direction = side === "before" ? "< ? ORDER BY position DESC" : "> ? ORDER BY position";
    const sql = `SELECT position ${shown} AND position ${direction} LIMIT 1 OFFSET ?`;
    return database.value(sql, source.id, position, Math.min(steps - 1, end));
  };
  const rows: Row[] = [];
  for (const [first, last] of chosenRanges(database, source, args).sort(([a], [b]) => a - b)) {
    const start = Math.max(neighbour("before", first, before) ?? 0, (rows.at(-1)?.position ?? from - 1) + 1);
    const stop = Math.min(neighbour("after", last, after) ?? end, end - 1);
    const sql = `SELECT * ${shown} AND position BETWEEN ? AND ? ORDER BY position LIMIT ?`;
    rows.push(...database.all<Row>(sql, source.id, start, stop, limit - rows.length));
    if (rows.length === limit) break;
  }
  return rows;
}
