// The routes under `/api/`, for the server and the page. Each needs `token` in its query.
// A GET has its input in the query, and a POST in a JSON body. A failure has a status of 400 or more, and an `ApiError`.
import type { UndoReport } from "../../guest-types/run-control.js";
import type { ApprovalAnswer } from "../model/approval.js";
import type * as View from "../wiring/view/types.js";

type Route<Input, Output> = { input: Input; output: Output };
type Nothing = Record<never, never>;
type Done = { message: string };

export interface Routes {
  "GET now": Route<Nothing, View.Now>;
  "GET runs": Route<View.RunQuery, View.RunPage>;
  "GET runs/:id": Route<{ after?: number }, View.RunView>;
  "GET runs/:id/diff": Route<Nothing, { files: View.FileDiff[] }>;
  "GET runs/:id/undo": Route<Nothing, View.UndoPreview>;
  "POST runs/:id/undo": Route<{ digest?: string }, UndoReport>;
  "POST runs/:id/stop": Route<Nothing, Done>;
  "POST runs/:id/resume": Route<{ code?: string }, { runId: string }>;
  "GET agents": Route<{ limit?: number }, { agents: View.AgentRow[]; more: boolean }>;
  "GET agents/:id": Route<{ after?: number }, View.Conversation>;
  "POST agents/:id/message": Route<{ text: string; delivery: "steer" | "followUp" }, Done>;
  "POST agents/:id/stop": Route<Nothing, Done>;
  "POST tasks/:id/stop": Route<Nothing, Done>;
  "POST questions/:id": Route<{ answer: ApprovalAnswer }, Done>;
  "GET usage": Route<{ spanMs: number }, View.UsageSeries>;
}

export interface ApiError {
  error: { code: string; message: string };
}

/** The server-sent events of `GET /api/events`, by name. `now` also comes first on each connection. */
export interface Events {
  now: View.Now;
  /** Runs have been added or changed, or an agent's conversation has grown. */
  changed: { runs: boolean; agents: boolean };
}
