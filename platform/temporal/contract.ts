// What clients, workers and the workflow agree on.

export const RUN_WORKFLOW = "fabricRun";
/** The bundle of workflow.ts in dist/. */
export const WORKFLOW_FILE = "temporal-workflow.js";
export const ANSWER_SIGNAL = "answer";
/** It carries the id of a run that has a question, and wakes whoever follows the workflow's history. */
export const QUESTION_SIGNAL = "question";

/** A worker that has been silent for this long loses its run to another. */
export const LEASE_MS = 4000;

/** What a run waits for without a worker: an answer, the end of one of `runs`, or a time. */
export interface Wait {
  runs: string[];
  until?: number;
}

/** The input of the workflow, and the input and result of each attempt. */
export interface Step {
  /** Sealed, in base64. */
  checkpoint: string;
  wait?: Wait;
  /** No attempt has stored anything yet. */
  isFirst?: boolean;
  /** The values of the question signals in the workflow's earlier histories. */
  askers?: string[];
  isLast?: boolean;
}

export const WORKFLOW_PREFIX = "fabric-exec/";

/** Waiting for other runs takes no slot, so it has a queue of its own. */
export function waitQueueOf(taskQueue: string): string {
  return `${taskQueue}/waits`;
}
