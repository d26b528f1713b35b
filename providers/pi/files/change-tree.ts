// Runs one move, copy or removal: plan, authorize, journal, apply, clean up.
import { dirname, join } from "node:path";
import type { PreviewContext } from "../../../guest-types/action.js";
import type { BuiltInContext } from "../../../guest-types/built-in.js";
import { errorMessage } from "../../../guest-types/errors.js";
import type { TreeChange, TreeNode, TreeSide } from "../../../guest-types/files/tree-change.js";
import { changeFailure, removeCreatedFolders } from "../../../platform/fs/change-file.js";
import { CommitPoint } from "../../../platform/fs/commit-point.js";
import { symlinkChangedError } from "../../../platform/fs/file-queue.js";
import { applyChange, deleteLeftovers } from "../../../platform/fs/tree/apply.js";
import { destroyedFiles } from "../../../platform/fs/tree/destroyed-files.js";
import { fileChunks } from "../../../platform/fs/tree/scan.js";
import { treeDiff } from "../../../platform/fs/tree/tree-diff.js";
import { inSlices } from "../../../platform/scheduler/time-slices.js";
import { counted } from "../../../platform/values/nearest-name.js";
import { type Locations, locate, rootsOf, spelledTarget, type TreeRequest } from "./locations.js";
import { planChange } from "./plan.js";

const PAST_TENSE = { move: "moved", copy: "copied", remove: "removed" };

/** Gets the planned change before anything is recorded or changed, and rejects to refuse it. */
export type Inspect = (change: TreeChange) => Promise<void>;

function contentOnDisk({ path, to }: TreeChange): (side: TreeSide, node: TreeNode) => Iterable<Buffer> {
  return (side, { name, size }) => fileChunks(join(side === "source" ? path : (to as string), name), size);
}

function outputOf(request: TreeRequest, { source, replaced }: TreeChange): string {
  const target = request.to === undefined ? "" : ` to ${spelledTarget(request)}`;
  const files = source.filter(({ type }) => type !== "directory").length;
  const extent = source[0]?.type === "directory" ? ` (${counted(files, "file")})` : "";
  return `Successfully ${PAST_TENSE[request.kind]} ${request.from}${extent}${target}${replaced.length > 0 ? ", replacing it" : ""}`;
}

async function change(request: TreeRequest, locations: Locations, context: BuiltInContext, inspect?: Inspect) {
  const { signal } = context;
  const requireSameLocations = (): void => {
    const { from, to } = locate(request, context);
    if (from !== locations.from) throw symlinkChangedError(request.from);
    if (to !== locations.to) throw symlinkChangedError(request.to as string);
  };
  signal.throwIfAborted();
  requireSameLocations();
  const plan = await inSlices(planChange(request, locations), signal);
  // Earlier calls may have changed what the source holds. The plan is verified before it is applied, so this covers it.
  await context.reauthorize();
  requireSameLocations();
  await inspect?.(plan.change);
  const endChange = await context.seen.beginTreeChange(plan.change);

  const result = { ok: true, output: outputOf(request, plan.change), details: null };
  const point = new CommitPoint(signal);
  await context.beforeChange({ ...plan.change, content: contentOnDisk(plan.change), isMade: point.isMade }, result);
  const cleanUp = (): Promise<void> => inSlices(deleteLeftovers(plan.change));
  try {
    await inSlices(applyChange(plan, point), signal);
  } catch (error) {
    // The signal may have aborted just after the commit.
    if (!(await point.isMade())) {
      await cleanUp().catch(() => {});
      if (locations.to) removeCreatedFolders(dirname(locations.to), plan.change.createsFolder);
      throw error;
    }
  }
  await endChange();
  return cleanUp().then(
    () => result,
    (error) => ({ ...result, output: `${result.output}. Some of the old content is left: ${errorMessage(error)}` }),
  );
}

/** The caller must run this inside `queueTreeWork` for both locations. */
export function changeTree(request: TreeRequest, locations: Locations, context: BuiltInContext, inspect?: Inspect) {
  return context
    .whileLocked(rootsOf(locations), () => change(request, locations, context, inspect))
    .catch((error) => {
      const outcome = `${request.from} could not be ${PAST_TENSE[request.kind]}, and nothing was changed`;
      throw changeFailure(error, outcome, "all of it");
    });
}

export async function previewTree(request: TreeRequest, context: PreviewContext): Promise<string> {
  const { change } = await inSlices(planChange(request, locate(request, context)));
  await context.noteShown(destroyedFiles(change));
  return inSlices(treeDiff(change, context.cwd, contentOnDisk(change)));
}
