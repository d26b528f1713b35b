// What the journal has only for a run on Temporal. None of it is in a journal before version 3.
import type { WorkspaceSource } from "../../../platform/checkout/source.js";
import type { LogCursor } from "../../../platform/temporal/log.js";
import type { ApprovalRequest } from "../../model/approval.js";
import type { Outcome } from "../../model/outcome.js";

/** The owner of such a run. Temporal retries the run when a worker dies, so it is never `interrupted`. */
export const REMOTE_OWNER = "temporal";
/** The name of a checkout's patch in `contents`. */
export const PATCH_CONTENT = "patch";

/** How far the journal's copy has got. A run has one such entry, which is replaced. */
export interface StoredRemote {
  address: string;
  namespace: string;
  cursor: LogCursor;
  /** The first run of its fan-out. */
  root: string;
  checkout?: Exclude<WorkspaceSource, string>;
  /** What an outcome has and the run's `end` entry lacks. */
  end?: Pick<Outcome, "notes" | "images" | "usage">;
}

export interface StoredQuestion {
  id: string;
  request: ApprovalRequest;
}

export interface RemoteEntries {
  remote: StoredRemote;
  question: StoredQuestion;
  /** The files that the patch changes, from the top of the repository. */
  patch: { files: string[] };
}
