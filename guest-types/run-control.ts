import { type Static, Type } from "@sinclair/typebox";
import type { BuiltInContext } from "./built-in.js";
import { Choice, Fields } from "./fields.js";

/** How many of a run's changed files a list gives. */
export const LISTED_FILES = 10;

const summary = {
  id: Type.String(),
  status: Choice(["running", "completed", "rejected", "failed", "timed_out", "cancelled", "interrupted"]),
  startedAt: Type.String(),
  durationMs: Type.Optional(Type.Number()),
  brief: Type.String({ description: "The start of its code." }),
  resumes: Type.Optional(Type.String()),
  undone: Type.Boolean(),
};
export const RunSummary = Fields({
  ...summary,
  changedFiles: Type.Array(Type.String(), { description: `The first ${LISTED_FILES}.` }),
  changedMore: Type.Optional(Type.Boolean({ description: "runs.get gives them all." })),
});
const output = Type.Optional(Type.String({ description: "The last lines of a command that is running." }));
export const RunReport = Fields({
  ...summary,
  text: Type.Optional(Type.String()),
  value: Type.Optional(Type.Any()),
  error: Type.Optional(
    Type.Object({ code: Type.String(), message: Type.String(), line: Type.Optional(Type.Integer()) }),
  ),
  logs: Type.Array(Type.String()),
  calls: Type.Array(Type.Object({ ref: Type.String(), outcome: Type.String(), summary: Type.String(), output })),
  changedFiles: Type.Array(Type.String()),
  patch: Type.Optional(Type.String({ description: "What it changed in a checkout, for `git apply`." })),
});
export const UndoReport = Fields({
  id: Type.String(),
  runs: Type.Array(Type.String({ description: "This run, or another of its resumed chain." })),
  restored: Type.Array(Type.String()),
  removed: Type.Array(Type.String()),
  irreversible: Type.Array(Type.String({ description: "An effect that may stand." })),
  uncovered: Type.Array(Type.String({ description: "What commands changed that was not kept." })),
  keptIn: Type.Optional(Type.String({ description: "Undo this run to take the undo back." })),
});

export type RunSummary = Static<typeof RunSummary>;
export type RunReport = Static<typeof RunReport>;
export type UndoReport = Static<typeof UndoReport>;

/** The context of the call that asks for a result. A child agent's read does not consume a background result. */
export type Reader = Partial<
  Pick<
    BuiltInContext,
    "cwd" | "runId" | "signal" | "agent" | "attach" | "amend" | "widen" | "reauthorize" | "disclose" | "mayDisclose"
  >
>;

export interface RunControl {
  list(limit: number, reader: Reader): Promise<RunSummary[]>;
  get(id: string, reader: Reader): Promise<RunReport>;
  wait(id: string, options: Reader & { timeoutMs?: number }): Promise<RunReport>;
  stop(id: string, reader: Reader): Promise<RunReport>;
  undo(id: string | undefined, reader: Reader): Promise<UndoReport>;
  /** The last run that changed a file and is not undone, other than the caller and the runs that it resumes. */
  lastChanger(caller: string | undefined): string | undefined;
  /** What counts as outside about a run, and the files that it changed. */
  resourcesOf(id: string): { outside: string[]; files: () => string[] };
}
