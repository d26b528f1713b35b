// A pruned run leaves a row in `tombstones`, so that a later request for it can say why it is gone.
import { FabricError } from "../../guest-types/errors.js";
import type { Connection } from "../../platform/sqlite/driver.js";

export interface Tombstone {
  run: string;
  reason: "age" | "size";
}

export type Queryable = Pick<Connection, "all">;

const REASONS = {
  age: "because of its age: it was older than journal.maxAgeDays",
  size: "because of size: the journal had grown beyond journal.maxBytes",
};

export function prunedText({ reason }: Tombstone): string {
  return `was pruned ${REASONS[reason]}`;
}

export function tombstoneOf(journal: Queryable, run: string): Tombstone | undefined {
  return journal.all<Tombstone>("SELECT run, reason FROM tombstones WHERE run = ?", run)[0];
}

/** The error for a run that is known to have been in the journal, and is not now. */
export function prunedError(journal: Queryable, run: string): FabricError {
  const tombstone = tombstoneOf(journal, run);
  return new FabricError("unknown_run", `Run ${run} ${tombstone ? prunedText(tombstone) : "has just been pruned"}.`, {
    hint: "It can no longer be shown, resumed or undone.",
  });
}
