// What a run keeps on Temporal. The format's version is that of its seal (platform/temporal/seal.ts).
import type { ErrorData } from "../../../guest-types/errors.js";
import { MiB } from "../../../guest-types/limits.js";
import type { WorkspaceSource } from "../../../platform/checkout/source.js";
import type { LogState, LogWriter } from "../../../platform/temporal/log.js";
import type { CopiedRow } from "../../journal/remote/rows.js";
import type { ExecInput } from "../../model/input.js";
import type { Outcome } from "../../model/outcome.js";
import type { RunParent } from "../../model/run.js";
import type { AnswerState } from "./answers.js";
import type { Authority } from "./submitter.js";

/** Records are appended, and copied into a journal, about this much at a time. */
const BATCH_CHARS = MiB;

export interface Submission {
  startedAt: number;
  /** The start of its code. */
  brief: string;
  workspace: WorkspaceSource;
  /** The workspace of the Fabric that submitted the first run above this one, or this one. */
  origin: string;
  /** The runs above it on Temporal, the nearest last. Whoever follows one of them is told of its questions. */
  ancestors: string[];
  parent?: RunParent;
  limits: Pick<ExecInput, "timeoutMs" | "agentBudget" | "tokenBudget">;
  authority: Authority;
}

export interface RunEnd extends Pick<Outcome, "status" | "notes" | "images" | "usage"> {
  at: number;
  /** The files in which the worker saved what was too long for the result's text. */
  outputs: { path: string; text: string; isForeign: boolean }[];
  patch?: { patch: string; files: string[] };
}

/** The first record is the submission. `commit` and `delta`, in base64, rebuild a checkout. */
export type LogRecord =
  CopiedRow | ["submission", Submission] | ["commit", string] | ["delta", string] | ["end", RunEnd];

/** All that an attempt leaves for the next one. */
export interface Checkpoint extends Partial<AnswerState> {
  log: LogState<LogRecord>;
  spentMs?: number;
  /** The last attempt's names in the folders of locks, which a frozen worker would otherwise go on holding. */
  lockOwners?: string[];
  /** The number of attempts that have begun since the run last made progress. */
  stalls?: number;
  /** The last lines of each command that is running, by the index of its call. */
  liveOutput?: Record<number, string>;
  /** Why no worker could go on with the run. */
  error?: ErrorData;
}

export function isRow(record: LogRecord): record is CopiedRow {
  return ["entries", "contents", "pieces", "unmade"].includes(record[0]);
}

export async function appendAll(log: LogWriter<LogRecord>, ...lists: Iterable<LogRecord>[]): Promise<void> {
  let batch: LogRecord[] = [];
  let chars = 0;
  for (const records of lists) {
    for (const record of records) {
      batch.push(record);
      chars += `${record.at(-1)}`.length;
      if (chars < BATCH_CHARS) continue;
      await log.append(batch);
      [batch, chars] = [[], 0];
    }
  }
  await log.append(batch);
}
