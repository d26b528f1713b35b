import { resolve } from "node:path";
import { Type } from "@sinclair/typebox";
import { defineAction, type Footprint, type Provider } from "../../guest-types/action.js";
import { type BuiltInContext, defineBuiltInAction } from "../../guest-types/built-in.js";
import { FabricError } from "../../guest-types/errors.js";
import { Fields, Limit } from "../../guest-types/fields.js";
import { MAX_TIMER_MS } from "../../guest-types/limits.js";
import { type RunControl, RunReport, RunSummary, UndoReport } from "../../guest-types/run-control.js";
import type { WorkspaceSource } from "../../platform/checkout/source.js";
import { lenientLocation } from "../../platform/fs/paths.js";

const Workspace = Type.Union([Type.String(), Fields({ git: Type.String(), commit: Type.String() })], {
  description: "For Temporal's workers: a path that they share, or a repository that they check out.",
});

const DEFAULT_LIMIT = 20;

const SHOWN_CALLS = 30;
const SHOWN_LOG_LINES = 20;

/** The view omits `value` and `error`, which `text` repeats. Of many calls it shows the failed and the last. */
function reportView({ value: _, error, patch, calls, logs, ...report }: RunReport): object {
  const lines = calls.map(
    ({ ref, summary, outcome, output }) =>
      `${ref} ${summary}`.trim() + (outcome === "succeeded" ? "" : ` (${outcome})`) + (output ? `\n${output}` : ""),
  );
  const notable = lines.filter((_, at) => calls[at]?.outcome !== "succeeded" || at >= calls.length - SHOWN_CALLS);
  const shown =
    notable.length > SHOWN_CALLS ? [...notable.slice(0, SHOWN_CALLS / 2), ...notable.slice(-SHOWN_CALLS / 2)] : notable;
  return {
    ...report,
    errorCode: error?.code,
    patch,
    calls: shown.length < calls.length ? [`(${shown.length} of ${calls.length})`, ...shown] : shown,
    logs:
      logs.length > SHOWN_LOG_LINES
        ? [`(the last ${SHOWN_LOG_LINES} of ${logs.length})`, ...logs.slice(-SHOWN_LOG_LINES)]
        : logs,
  };
}

/** Work in another workspace needs the approval that its files would. */
function outsideOf(workspace: WorkspaceSource | undefined, cwd: string): string[] {
  if (typeof workspace === "object") return [`runs:${workspace.git}`];
  const path = lenientLocation(resolve(cwd, workspace ?? "."));
  return path === cwd ? [] : [`runs:${path}`];
}

export function createRunsProvider(
  control: RunControl,
  starter: { start(request: { code: string }, context: BuiltInContext): Promise<{ id: string }> },
): Provider {
  const id = Type.String({ "x-aliases": ["runId", "taskId", "run"] });
  const byId = { positional: ["id"], input: Fields({ id }) };
  const footprint =
    (access: "reads" | "writes", withFiles = false) =>
    (args: { id: string }): Footprint => {
      const { outside, files } = control.resourcesOf(args.id);
      return { [access]: [`run:${args.id}`, ...(withFiles ? files() : [])], outside };
    };
  const requireOtherRun = (wanted: string, own: string): string => {
    if (wanted === own)
      throw new FabricError("invalid_arguments", "A run cannot wait for itself or stop itself.", {
        hint: "Use `return`.",
      });
    return wanted;
  };
  return {
    name: "runs",
    description: "This workspace's earlier and background runs.",
    actions: {
      list: defineAction({
        description: "List this workspace's other runs, newest first.",
        risk: "read",
        input: Fields({ limit: Limit(`The most runs; ${DEFAULT_LIMIT} by default.`) }),
        output: Type.Array(RunSummary),
        footprint: () => ({ reads: ["runs:list"] }),
        run: ({ limit = DEFAULT_LIMIT }, context) => control.list(limit, context),
      }),
      get: defineAction({
        ...byId,
        description: "Give a run's state, and its result if it has ended.",
        risk: "read",
        output: RunReport,
        view: reportView,
        footprint: footprint("reads"),
        run: (args, context) => control.get(args.id, context),
      }),
      start: defineBuiltInAction({
        description: "Check a program and start it as a background run, with this run's rights. runs.wait joins it.",
        risk: "write",
        positional: ["code"],
        input: Fields({
          code: Type.String({ description: "A program in this one's language. It sees none of this one's variables." }),
          payloads: Type.Optional(Type.Record(Type.String(), Type.String())),
          timeoutMs: Type.Optional(Type.Integer({ minimum: 1, maximum: MAX_TIMER_MS })),
          workspace: Type.Optional(Workspace),
        }),
        output: Fields({ id: Type.String() }),
        // The started run's calls pass the gate themselves.
        footprint: ({ workspace }, { cwd }) => ({ outside: outsideOf(workspace, cwd) }),
        run: (args, context) => starter.start(args, context),
      }),
      wait: defineBuiltInAction({
        ...byId,
        description: "Wait for a run to end, and give its result.",
        risk: "read",
        input: Fields({
          id,
          timeoutMs: Type.Optional(
            Type.Integer({ minimum: 0, description: "After this long, give its state as it is." }),
          ),
        }),
        output: RunReport,
        view: reportView,
        footprint: footprint("reads"),
        run(args, context) {
          context.extendDeadline();
          const timeoutMs = args.timeoutMs && Math.max(0, args.timeoutMs - context.waitedMs);
          return control.wait(requireOtherRun(args.id, context.runId), { ...context, timeoutMs });
        },
      }),
      stop: defineAction({
        ...byId,
        description: "Cancel a run, and wait for it to end.",
        risk: "write",
        output: RunReport,
        view: reportView,
        footprint: footprint("writes"),
        run: (args, context) => control.stop(requireOtherRun(args.id, context.runId), context),
      }),
      undo: defineAction({
        ...byId,
        description:
          "Put back the files that a run changed with pi.*, commands included in a Git workspace; by default the last run that changed any, and then the one before. If one has changed since, nothing is done.",
        input: Fields({ id: Type.Optional(id) }),
        risk: "write",
        output: UndoReport,
        hasRealPaths: true,
        footprint(args, { runId }) {
          const id = args.id ?? control.lastChanger(runId);
          return id === undefined ? { writes: ["runs:list"] } : footprint("writes", true)({ id });
        },
        run: (args, context) => control.undo(args.id, context),
      }),
    },
  };
}
