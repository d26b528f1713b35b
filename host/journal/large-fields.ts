import type { Steps } from "../../platform/scheduler/steps.js";
import { applyPiece } from "../../platform/sqlite/pieces.js";
import type { Chunked } from "./records.js";
import { prunedError, type Queryable } from "./tombstones.js";

/** Returns an entry with the fields that were spilled to `pieces` put back. */
export function* withLargeFields<Body extends Chunked>(journal: Queryable, run: string, body: Body): Steps<Body> {
  if (body.apart === undefined) return body;
  const root: { fields?: object } = {};
  const sql = "SELECT json FROM pieces WHERE run = ? AND name = ? AND part = ?";
  for (let part = 0; part < body.apart.parts; part++) {
    const [row] = journal.all<{ json: string }>(sql, run, body.apart.name, part);
    if (!row) throw prunedError(journal, run);
    applyPiece(root, JSON.parse(row.json));
    yield;
  }
  return { ...body, ...root.fields, apart: undefined };
}
