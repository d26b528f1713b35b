import type { IndexDatabase } from "./database.js";
import type { Row, Source } from "./sources.js";

/** Marks the entries that lead to the last one, which is where Pi goes on from, and gives the number of branches. */
export function markActiveBranch(database: IndexDatabase, source: Source): number {
  const rows = database.all<Pick<Row, "id" | "name" | "parent" | "active">>(
    "SELECT id, name, parent, active FROM entries WHERE source = ? ORDER BY position",
    source.id,
  );
  const positions = new Map<string, number>();
  const parents = rows.map(({ name, parent }, position) => {
    // A parent that a damaged line took away must not cut off all that came before it.
    const found = parent === null ? -1 : (positions.get(parent) ?? position - 1);
    positions.set(name, position);
    return found;
  });
  const active = new Set<number>();
  for (let position = rows.length - 1; position >= 0; position = parents[position] as number) active.add(position);
  for (const [position, row] of rows.entries()) {
    const flag = Number(active.has(position));
    if (flag !== row.active) database.run("UPDATE entries SET active = ? WHERE id = ?", flag, row.id);
  }
  return rows.length - new Set(parents.filter((parent) => parent >= 0)).size;
}
