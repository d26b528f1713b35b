import type { Usage } from "../../../../guest-types/usage.js";
import type { Content } from "../../model/content.js";
import type { RunnerProcess, SpawnContext } from "../../model/runner.js";
import { PendingRequests } from "../pending-requests.js";

export type PiUsage = Omit<Usage, "cost"> & { cost?: { total: number } };

export interface PiMessage {
  role: string;
  content: Content;
  provider?: string;
  model?: string;
  usage?: PiUsage;
  stopReason?: string;
  errorMessage?: string;
}

export type PiEvent =
  | { type: "response"; id: string; success: boolean; data?: unknown; error?: string }
  | { type: "extension_ui_request"; id: string; method: string; title?: string; placeholder?: string; message?: string }
  | { type: "extension_error"; extensionPath: string; error: string }
  | { type: "message_end"; message: PiMessage }
  | { type: "tool_execution_start"; toolName: string; args: unknown }
  | {
      type: "tool_execution_end";
      toolCallId: string;
      toolName: string;
      isError: boolean;
      result?: { content: Content };
    }
  | { type: "compaction_end"; result?: { usage?: PiUsage } }
  | { type: "auto_retry_start"; errorMessage: string }
  | { type: "agent_settled"; aborted: boolean };

const DIALOGS = ["select", "confirm", "input", "editor"];
/** These events only repeat what others hold, and `agent_end` repeats a whole run, so they are not parsed. */
const REDUNDANT_EVENTS = /^\{"type":"(?:agent_end|turn_end|message_start|message_update|tool_execution_update)"/;

/** A client of Pi's RPC mode. `onEvent` returns true for a dialog that it will answer; all others are cancelled. */
export class PiRpc {
  readonly process: RunnerProcess;
  readonly #requests = new PendingRequests();

  constructor(context: SpawnContext, args: string[], onEvent?: (event: PiEvent) => unknown, env?: NodeJS.ProcessEnv) {
    const receive = (event: PiEvent): void => {
      if (event.type === "response")
        this.#requests.settle(event.id, event.data, event.success ? undefined : `${event.error}`);
      else if (onEvent?.(event) !== true && event.type === "extension_ui_request" && DIALOGS.includes(event.method))
        this.answer(event.id, { cancelled: true });
    };
    this.process = context.spawn(["--mode", "rpc", ...args], receive, env, REDUNDANT_EVENTS);
  }

  command<Data>(type: string, fields: object = {}): Promise<Data> {
    return this.process.whileAlive(this.#requests.send<Data>((id) => this.process.send({ id, type, ...fields })));
  }

  answer(id: string, fields: object): void {
    this.process.send({ type: "extension_ui_response", id, ...fields });
  }
}
