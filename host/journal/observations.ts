// Writes changes that were found by looking at the disk, and not announced by a handler.
import { MiB } from "../../guest-types/limits.js";
import { fileResource } from "../../guest-types/resources.js";
import type { Steps } from "../../platform/scheduler/steps.js";
import { firstFilesOf, slicesOf, storeAllButLast } from "./announcement.js";
import { type ObservedPath, observedContentName, type StoredObservation } from "./records.js";
import type { RunRows } from "./run-rows.js";

const BATCH_PATHS = 250;
const BATCH_BYTES = 8 * MiB;

/** Splits work into batches, each of which fits in one entry and whose content fits in memory. */
export function* batchesOf<Item>(items: Iterable<Item>, bytesOf: (item: Item) => number): Generator<Item[]> {
  let [batch, bytes]: [Item[], number] = [[], 0];
  for (const item of items) {
    bytes += bytesOf(item);
    if (batch.push(item) < BATCH_PATHS && bytes < BATCH_BYTES) continue;
    yield batch;
    [batch, bytes] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}

/** `contents` has the bytes of each file on either side, by hash. */
export function* writeObservation(
  rows: RunRows,
  origin: Pick<StoredObservation, "call" | "supersedes" | "marks">,
  paths: ObservedPath[],
  contents: ReadonlyMap<string, Buffer>,
): Steps {
  if (paths.length === 0) return;
  const hashes = new Set(paths.flatMap(({ before, after }) => [before?.hash ?? [], after?.hash ?? []].flat()));
  const slices = [...hashes].flatMap((hash) => slicesOf(observedContentName(hash), contents.get(hash)));
  const last = yield* storeAllButLast(rows, slices);
  const writes = paths.map(({ path }) => fileResource(path));
  yield rows.write(() => {
    for (const content of last) rows.addContent(...content);
    rows.append("change", { ...origin, paths, writes, firstFiles: firstFilesOf({ paths }) });
  });
}
