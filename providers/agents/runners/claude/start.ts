import { randomUUID } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { ImagePart } from "../../../../guest-types/action.js";
import { errorMessage } from "../../../../guest-types/errors.js";
import { textOf } from "../../model/content.js";
import type { Conversation, Launch } from "../../model/runner.js";
import { explicitLevel } from "../../model/thinking.js";
import { ClaudeControl, type ClaudeEvent, type ClaudeResult, type HookInput, KEY_PREFIX } from "./control.js";
import { ShellGroups } from "./shell-groups.js";
import { authorizeToolCall, NATIVE_TOOLS } from "./tool-calls.js";

/** A person may take long to approve. The child's own timeout still holds. */
const HOOK_TIMEOUT_SECONDS = 2_000_000;

export async function startClaude(launch: Launch): Promise<Conversation> {
  const { folder, model, systemPrompt, runnerSessionId, tools = Object.keys(NATIVE_TOOLS) } = launch;
  const promptFile = join(folder, "system-prompt.md");
  await writeFile(promptFile, systemPrompt, { mode: 0o600 });
  const modelId = model?.startsWith(KEY_PREFIX) ? model.slice(KEY_PREFIX.length) : model;
  const effort = explicitLevel(launch, "low");
  launch.learned({ thinking: effort });
  const conversation = new ClaudeConversation(launch, [
    ...["--replay-user-messages", "--append-system-prompt-file", promptFile],
    `--tools=${[...new Set(tools.map((name) => NATIVE_TOOLS[name]))].join()}`,
    ...(modelId === undefined ? [] : [`--model=${modelId}`]),
    ...(effort === undefined ? [] : ["--effort", effort]),
    ...(runnerSessionId === undefined ? [] : ["--resume", runnerSessionId]),
  ]);
  await conversation.open();
  return conversation;
}

class ClaudeConversation implements Conversation {
  readonly #claude: ClaudeControl;
  readonly #groups: ShellGroups;
  /** Messages that were sent and not yet echoed, which Claude Code does once the model has them. */
  readonly #unread = new Map<string, string>();
  /** Messages that an interruption removed from Claude Code's queue. They precede the next message. */
  readonly #dequeued: string[] = [];
  /** The main argument of each call that the parent has allowed, by tool call id. */
  readonly #allowed = new Map<string, string>();
  readonly #hookRequests = new Map<string, AbortController>();
  #lastMessageId: string | undefined;
  /** A resumed conversation continues its total, unless it was killed before it could save that. */
  #costSoFar: number;
  #onResult: ((result: ClaudeResult) => void) | undefined;

  constructor(
    private readonly launch: Launch,
    args: string[],
  ) {
    this.#costSoFar = launch.earlierUsage.cost;
    this.#claude = new ClaudeControl(launch, args, (event) => this.#receive(event));
    this.#groups = new ShellGroups(launch.folder, (id) => this.#claude.process.adopt(id), launch.signal);
  }

  async open(): Promise<void> {
    const hooks = { PreToolUse: [{ hookCallbackIds: ["judge"], timeout: HOOK_TIMEOUT_SECONDS }] };
    // A resumed conversation would keep its first system prompt, and an actor's instructions may have changed since.
    const systemPromptSnapshot = this.launch.runnerSessionId === undefined ? undefined : false;
    await this.#claude.request({ subtype: "initialize", hooks, systemPromptSnapshot });
  }

  async ask(message: string, images?: ImagePart[]): Promise<string> {
    const answered = new Promise<ClaudeResult>((resolve) => (this.#onResult = resolve));
    this.steer([...this.#dequeued.splice(0), message].join("\n\n"), images);
    // After a model's error `subtype` is still "success".
    const { is_error, result = "", errors = [], stop_reason } = await this.#claude.process.whileAlive(answered);
    if (is_error) throw new Error(result || errors.join("\n") || "Claude Code reported an error.");
    if (stop_reason === "max_tokens") throw new Error("Its answer was cut off at the model's output limit.");
    return result;
  }

  steer(text: string, images: ImagePart[] = []): void {
    const uuid = randomUUID();
    this.#unread.set(uuid, text);
    const blocks = images.map(({ data, mimeType }) => ({
      type: "image",
      source: { type: "base64", media_type: mimeType, data },
    }));
    const content = blocks.length > 0 ? [...blocks, { type: "text", text }] : text;
    // Without `client_composed`, `/name` would be a command, and `@path` would attach a file without approval.
    this.#claude.process.send({ type: "user", uuid, client_composed: true, message: { role: "user", content } });
  }

  interrupt(): void {
    this.#claude.request({ subtype: "interrupt", cancel_queued: true }).catch(() => {});
  }

  close(): void {
    this.#groups.collect();
  }

  #receive(event: ClaudeEvent): void {
    const { launch } = this;
    if (event.type === "control_request") void this.#handleHook(event.request_id, event.request.input);
    else if (event.type === "control_cancel_request") this.#hookRequests.get(event.request_id)?.abort();
    else if (event.type === "system" && event.subtype === "init")
      launch.learned({ runnerSessionId: event.session_id, model: KEY_PREFIX + event.model });
    else if (event.type === "result") this.#finish(event);
    else if (event.type === "assistant" || event.type === "user") {
      const { id, content } = event.message;
      this.#unread.delete(event.uuid);
      // Each block of a message is a separate event, and only the first counts as a turn.
      const report = id === this.#lastMessageId ? (text: string) => launch.log(text, "assistant") : launch.said;
      if (event.type === "assistant") report(textOf(content));
      this.#lastMessageId = id ?? this.#lastMessageId;
      for (const block of Array.isArray(content) ? content : []) {
        if (block.type === "tool_use") launch.toolStarted(`${block.name}`, block.input);
        if (block.type !== "tool_result") continue;
        if (!this.#allowed.has(`${block.tool_use_id}`) && !block.is_error)
          throw new Error("Claude Code ran a tool without asking its parent. Its settings may forbid hooks.");
        launch.toolEnded(textOf(block.content), { isError: block.is_error });
      }
    }
  }

  #finish(result: ClaudeResult): void {
    const { usage, total_cost_usd: cost, is_error, permission_denials = [] } = result;
    for (const { tool_name, tool_use_id } of permission_denials) {
      const subject = this.#allowed.get(tool_use_id);
      if (subject !== undefined)
        this.launch.refused(`${tool_name} (${subject}) was denied by Claude Code's own settings.`);
    }
    this.#allowed.clear();
    this.launch.spent({
      input: usage.input_tokens,
      output: usage.output_tokens,
      cacheRead: usage.cache_read_input_tokens,
      cacheWrite: usage.cache_creation_input_tokens,
      cost: cost < this.#costSoFar ? cost : cost - this.#costSoFar,
    });
    this.#costSoFar = cost;
    if (is_error) {
      this.#dequeued.push(...this.#unread.values());
      this.#unread.clear();
    }
    if (this.#unread.size === 0) this.#onResult?.(result);
  }

  async #handleHook(id: string, call: HookInput): Promise<void> {
    const controller = new AbortController();
    this.#hookRequests.set(id, controller);
    let decision: object;
    try {
      const input = await authorizeToolCall(call, this.launch, controller.signal);
      const updatedInput =
        call.tool_name === "Bash" ? { ...input, command: this.#groups.wrapCommand(input.command) } : input;
      this.#allowed.set(call.tool_use_id, `${input.command ?? input.file_path ?? input.path}`);
      decision = { permissionDecision: "allow", updatedInput };
    } catch (error) {
      decision = { permissionDecision: "deny", permissionDecisionReason: errorMessage(error) };
    }
    this.#hookRequests.delete(id);
    this.#claude.respond(id, { hookSpecificOutput: { hookEventName: "PreToolUse", ...decision } });
  }
}
