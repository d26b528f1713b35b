// Records an undo as a change of its own, so that nothing it replaces is lost and it can be undone in turn.
import { readAttributes } from "../../platform/fs/file-attributes.js";
import { concatBuffers } from "../../platform/fs/text-bytes.js";
import { fileChunks } from "../../platform/fs/tree/scan.js";
import type { Steps } from "../../platform/scheduler/steps.js";
import { blobIdOf } from "../../platform/snapshot/content.js";
import { stateOf } from "../../platform/snapshot/walk.js";
import { batchesOf, writeObservation } from "../journal/observations.js";
import type { ObservedPath, ObservedState, UndoMarks } from "../journal/records.js";
import type { RunRows } from "../journal/run-rows.js";
import type { Restoration, UndoPlan } from "./undo-plan.js";

/** An undo's change belongs to no call, so that a resumed run never takes it for a call's announced change. */
const NO_CALL = -1;

function* observe({ path, stats, wanted, state }: Restoration, contents: Map<string, Buffer>): Steps<ObservedPath> {
  function* keep(side: ObservedState, bytes: Buffer): Steps {
    Object.assign(side, { hash: yield* blobIdOf(bytes), size: bytes.length });
    contents.set(side.hash as string, bytes);
  }
  const found = stats && stateOf(path, stats);
  const before = found && { ...found, attributes: readAttributes(path) };
  if (before?.type === "file") yield* keep(before, yield* concatBuffers(fileChunks(path, before.size), before.size));
  // Without a recorded state, a restored file keeps the owner and mode that it has.
  const metadata = state ?? before ?? { mode: 0o644, uid: 0, gid: 0 };
  const after = wanted && { ...metadata, type: wanted.type, size: 0, target: wanted.state?.target, hash: undefined };
  if (after && wanted.content) yield* keep(after, yield* wanted.content());
  return { path, before, after };
}

/** `marks` has the value of `undone` that each run has before the undo. */
export function* keepReplaced(rows: RunRows, { restorations }: UndoPlan, marks: UndoMarks): Steps {
  for (const batch of batchesOf(restorations.values(), ({ stats, size }) => (stats?.size ?? 0) + size)) {
    const contents = new Map<string, Buffer>();
    const paths: ObservedPath[] = [];
    for (const restoration of batch) yield paths.push(yield* observe(restoration, contents));
    yield* writeObservation(rows, { call: NO_CALL, marks }, paths, contents);
  }
  yield rows.journal.sync();
}
