import type { TurnEvent } from "../../../kernel/turn-log.js";
import type { Steps } from "../../../platform/scheduler/steps.js";
import type { EarlierRows } from "../../model/takeover.js";
import type { History } from "../history.js";
import type { StoredCall } from "../records.js";

/** Makes this Fabric the run's owner. */
export async function claimRun({ journal }: History, id: string): Promise<EarlierRows> {
  await journal.write(() => void journal.run("UPDATE runs SET owner = ? WHERE id = ?", journal.home.owners.self(), id));
  const count = (sql: string): number => journal.all<{ count: number | null }>(sql, id)[0]?.count ?? 0;
  // A kill may leave a change's content without its entry. The name of such content starts with the change's key.
  const keys = `SELECT max(key) + 1 AS count FROM (SELECT body ->> 'key' AS key FROM entries WHERE run = ?1 AND kind = 'change'
    UNION ALL SELECT CAST(name AS INTEGER) FROM contents WHERE run = ?1)`;
  const logs = `SELECT max((body ->> 'logsFrom') + json_array_length(body, '$.logs')) AS count
    FROM entries WHERE run = ? AND kind = 'progress'`;
  const pieces = "SELECT max(name) + 1 AS count FROM pieces WHERE run = ?";
  return { changeCount: count(keys), pieceCount: count(pieces), logCount: count(logs) };
}

export function* readTurns(history: History, id: string): Steps<TurnEvent[]> {
  const all: TurnEvent[] = [];
  for (const { from, events } of yield* history.entries(id, "turns")) {
    all.length = from;
    for (const event of events) all.push(event);
  }
  return all;
}

/** The records that were written since the run last compared a snapshot. */
export function callsSinceSnapshot({ journal }: History, id: string): StoredCall[] {
  const sql = `SELECT body FROM entries WHERE run = ?1 AND kind = 'calls' AND instr(body, '"risk":"execute"')
    AND seq > (SELECT coalesce(max(seq), 0) FROM entries WHERE run = ?1 AND kind = 'snapshot')`;
  return journal.all<{ body: string }>(sql, id).flatMap(({ body }) => JSON.parse(body));
}
