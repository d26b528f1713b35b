import type { Content } from "../../model/content.js";
import type { ModelInfo } from "../../model/report.js";
import type { RunnerProcess, SpawnContext } from "../../model/runner.js";
import { PendingRequests } from "../pending-requests.js";

export const KEY_PREFIX = "claude/";

// `-p` trusts any folder, so a project's settings, with their hooks and servers, are left out.
const FLAGS = [
  ...["-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"],
  ...["--setting-sources", "user", "--strict-mcp-config", "--disable-slash-commands", "--permission-mode", "dontAsk"],
];

const ENVIRONMENT = {
  // A parent Claude Code may pass down bare mode, which skips the hook that authorizes each call.
  CLAUDE_CODE_SIMPLE: undefined,
  // With a background command the model would answer and wait for it, but an answer ends the child.
  CLAUDE_CODE_DISABLE_BACKGROUND_TASKS: "1",
};

export interface HookInput {
  tool_name: string;
  tool_input: Record<string, unknown>;
  tool_use_id: string;
  /** The folder of its shell, where an earlier `cd` may have left it. */
  cwd?: string;
}

type Block = { name?: string; input?: unknown; tool_use_id?: string; content?: Content; is_error?: boolean };

export interface ClaudeResult {
  type: "result";
  is_error: boolean;
  result?: string;
  errors?: string[];
  stop_reason?: string;
  permission_denials?: { tool_name: string; tool_use_id: string }[];
  /** The total cost since the conversation began. */
  total_cost_usd: number;
  usage: Record<string, number>;
}

export type ClaudeEvent =
  | { type: "control_response"; response: { request_id: string; subtype: string; response?: unknown; error?: string } }
  | { type: "control_request"; request_id: string; request: { subtype: string; input: HookInput } }
  | { type: "control_cancel_request"; request_id: string }
  | { type: "system"; subtype: string; session_id: string; model: string }
  | { type: "assistant" | "user"; uuid: string; message: { id?: string; content: Content<Block> } }
  | ClaudeResult;

/** A client of Claude Code's JSON-lines protocol, which its own SDK also uses. */
export class ClaudeControl {
  readonly process: RunnerProcess;
  readonly #requests = new PendingRequests();

  constructor(context: SpawnContext, args: string[], onEvent?: (event: ClaudeEvent) => void) {
    const receive = (event: ClaudeEvent): void => {
      if (event.type !== "control_response") onEvent?.(event);
      else {
        const { request_id, subtype, response, error } = event.response;
        this.#requests.settle(request_id, response, subtype === "success" ? undefined : `${error}`);
      }
    };
    this.process = context.spawn([...FLAGS, ...args], receive, ENVIRONMENT);
  }

  request<Data>(request: object): Promise<Data> {
    const send = (id: string): void => this.process.send({ type: "control_request", request_id: id, request });
    return this.process.whileAlive(this.#requests.send<Data>(send));
  }

  respond(id: string, response: object): void {
    this.process.send({ type: "control_response", response: { subtype: "success", request_id: id, response } });
  }
}

export async function claudeCatalog(context: SpawnContext): Promise<{ models: ModelInfo[] }> {
  const claude = new ClaudeControl(context, ["--no-session-persistence"]);
  const { models } = await claude.request<{ models: { value: string; displayName?: string }[] }>({
    subtype: "initialize",
  });
  return {
    models: models.map(({ value, displayName = value }) => ({
      key: KEY_PREFIX + value,
      provider: "claude",
      id: value,
      name: displayName,
    })),
  };
}
