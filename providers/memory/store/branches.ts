import type { IndexDatabase } from "./database.js";
import type { Row, Source } from "./sources.js";

/** Marks the last entry and its ancestors as the active branch, which Pi continues. Returns the number of branches. */
export function markActiveBranch(database: IndexDatabase, source: Source): number {
  const rows = database.all<Pick<Row, "id" | "name" | "parent" | "active">>(
    "SELECT id, name, parent, active FROM entries WHERE source = ? ORDER BY position",
    source.id,
  );
  const positions = new Map<string, number>();
  const parents = rows.map(({ name, parent }, position) => {
    // If the parent was on a damaged line, the previous entry stands in for it, so that earlier entries stay active.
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
