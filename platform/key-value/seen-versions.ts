// A resumed run gets its earlier reads from the journal. A write that follows from one could overwrite a newer value.
import { FabricError } from "../../guest-types/errors.js";
import type { StoreContext } from "./format.js";

/** The version of a key that a call read or wrote; null for no value. */
interface SeenVersion {
  key: string;
  version: string | null;
  runId: string;
  isRead: boolean;
}

/** For each run: how many of its remembered facts are indexed, and the last one of each key that it has read. */
const indexes = new WeakMap<object, { count: number; byKey: Map<string, SeenVersion> }>();

function lastSeenVersion({ remembered }: StoreContext, key: string): SeenVersion | undefined {
  const index = indexes.get(remembered) ?? { count: 0, byKey: new Map() };
  indexes.set(remembered, index);
  for (const seen of remembered.slice(index.count) as SeenVersion[])
    if (seen.isRead || index.byKey.has(seen.key)) index.byKey.set(seen.key, seen);
  index.count = remembered.length;
  return index.byKey.get(key);
}

export function noteVersion(context: StoreContext, seen: Omit<SeenVersion, "runId">): void {
  context.remember({ ...seen, runId: context.runId });
}

/** Refuses a write if all that the run knows of the key was replayed, and `version` is not the one that it saw. */
export function requireFresh(context: StoreContext, key: string, version: string | null): void {
  const seen = lastSeenVersion(context, key);
  if (!seen || seen.runId === context.runId || seen.version === version) return;
  throw new FabricError(
    "stale_read",
    `The value of ${JSON.stringify(key)} has changed since the store.get that was replayed, so writing it could lose that change.`,
    { hint: "Add a second store.get of it before this call, which will run live, and resume again." },
  );
}
