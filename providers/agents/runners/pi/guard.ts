// The extension that every Pi child loads. It asks the parent about each tool call; no answer is a denial.
import type { ChildProcess } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";
import { readFileSync } from "node:fs";
import { errorMessage } from "../../../../guest-types/errors.js";
import { observePi } from "../../../../platform/pi-events.js";
import type { Content } from "../../model/content.js";
import type { TurnConclusion } from "../../model/runner.js";
import {
  CHANNEL,
  type CommandReply,
  GUARD_CONFIG_VARIABLE,
  type GuardConfig,
  type GuardNotice,
  type GuardReply,
  type GuardRequest,
  type ToolReply,
  unescapePrompt,
} from "./guard-protocol.js";
import { loadsProjectExtensions } from "./project-extensions.js";
import { asFabricCall } from "./tool-calls.js";
import { concludeTurn, type TurnEnd } from "./turn-conclusion.js";

interface Context {
  cwd: string;
  model?: { provider: string; id: string };
  signal?: AbortSignal;
  abort(): void;
  isProjectTrusted(): boolean;
  ui: {
    notify(message: string): void;
    input(title: string, placeholder: string, options: { signal?: AbortSignal }): Promise<string | undefined>;
  };
}

interface Events {
  session_start: unknown;
  resources_discover: unknown;
  before_agent_start: { systemPromptOptions: { customPrompt?: string; appendSystemPrompt?: string } };
  before_provider_request: { payload?: { model?: unknown } };
  message_end: { message: { role: string; content: Content } };
  turn_end: TurnEnd<unknown>;
  tool_call: { toolName: string; toolCallId: string; input: Record<string, unknown> };
}

interface ToolInfo {
  name: string;
  parameters: { properties?: object };
  sourceInfo: { path: string };
}

interface Pi {
  on<Name extends keyof Events>(name: Name, handler: (event: Events[Name], context: Context) => unknown): void;
  registerTool(tool: object): void;
  getAllTools(): ToolInfo[];
}

function notify({ ui }: Context, notice: GuardNotice): void {
  ui.notify(CHANNEL + JSON.stringify(notice));
}

async function ask<Result>({ ui }: Context, request: GuardRequest, signal: AbortSignal | undefined): Promise<Result> {
  const answer = await ui.input(CHANNEL, JSON.stringify(request), { signal });
  const reply: GuardReply<Result> = answer === undefined ? { error: "The parent did not answer." } : JSON.parse(answer);
  if ("error" in reply) throw new Error(reply.error);
  return reply.result;
}

function unescapeContent(content: Content): Content {
  if (typeof content === "string") return unescapePrompt(content);
  return content.map((block, index) =>
    index === 0 && block.type === "text" ? { ...block, text: unescapePrompt(block.text ?? "") } : block,
  );
}

function toolNamed(pi: Pi, name: string): ToolInfo | undefined {
  return pi.getAllTools().find((tool) => tool.name === name);
}

/** Replaces Pi's own `bash` with one that the parent runs, and gives its source. Another extension's `bash` stays. */
function forwardShell(pi: Pi, { guidance, fields }: NonNullable<GuardConfig["shell"]>): string | undefined {
  const own = toolNamed(pi, "bash");
  if (own?.sourceInfo.path !== "builtin:bash") return undefined;
  pi.registerTool({
    ...own,
    label: "bash",
    description: `Execute a bash command in the current working directory. Returns stdout and stderr; of a long output, both ends. ${guidance}`,
    promptSnippet: "Execute bash commands",
    promptGuidelines: undefined,
    parameters: { ...own.parameters, properties: { ...own.parameters.properties, ...fields } },
    async execute(toolCallId: string, input: unknown, signal: AbortSignal, _: unknown, context: Context) {
      const request = { kind: "command", toolCallId, name: "bash", input } as const;
      const { text, structuredContent } = await ask<CommandReply>(context, request, signal);
      return { content: [{ type: "text", text }], structuredContent, isError: structuredContent.exit_code !== 0 };
    },
  });
  return toolNamed(pi, "bash")?.sourceInfo.path;
}

export default function guard(pi: Pi): void {
  const config: GuardConfig = JSON.parse(readFileSync(process.env[GUARD_CONFIG_VARIABLE] as string, "utf8"));
  let hasProjectExtensions = false;
  let forwardedShellSource: string | undefined;
  /** The call of this turn whose program has scheduled a handoff. */
  let callToConclude: string | undefined;

  for (const { name, description, inputSchema, promptSnippet, hides = [] } of config.hostTools) {
    pi.registerTool({
      name,
      label: name,
      description,
      promptSnippet,
      parameters: inputSchema,
      exposure: "model-only",
      prepareLoadout: () => ({ hiddenDeclarations: hides }),
      async execute(toolCallId: string, input: unknown, signal: AbortSignal, _: unknown, context: Context) {
        const { text, images, isError, needsConclusion } = await ask<ToolReply>(
          context,
          { kind: "run", toolCallId, name, input },
          signal,
        );
        if (needsConclusion) callToConclude = toolCallId;
        if (isError) throw new Error(text);
        return { content: [{ type: "text", text }, ...images], details: {} };
      },
    });
  }

  pi.on("tool_call", async ({ toolName, toolCallId, input }, context) => {
    if (config.hostTools.some(({ name }) => name === toolName)) return undefined;
    const source = toolNamed(pi, toolName)?.sourceInfo.path;
    // The gate judges a forwarded command when it runs it.
    if (forwardedShellSource !== undefined && source === forwardedShellSource) return undefined;
    // Each call that a codemode script makes comes through here itself.
    if (toolName === "codemode" && source === "builtin:codemode") return undefined;
    const extended = { isOverridden: source?.startsWith("builtin:") === false, hasProjectExtensions };
    try {
      const call = asFabricCall(toolName, input, context.cwd, extended.isOverridden);
      await ask(context, { kind: "judge", toolCallId, extended, ...call }, context.signal);
      return undefined;
    } catch (error) {
      return { block: true, reason: errorMessage(error) };
    }
  });

  pi.on("turn_end", async (turn, context) => {
    const toolCallId = callToConclude;
    callToConclude = undefined;
    if (toolCallId === undefined) return undefined;
    const request = { kind: "conclude", toolCallId, name: "", input: undefined } as const;
    return concludeTurn(turn, toolCallId, await ask<TurnConclusion>(context, request, context.signal));
  });

  pi.on("before_agent_start", ({ systemPromptOptions: options }) => {
    // Pi treats an empty custom prompt as absent.
    if (config.basePrompt !== undefined) options.customPrompt = config.basePrompt || " ";
    options.appendSystemPrompt = [options.appendSystemPrompt, config.systemPrompt].filter(Boolean).join("\n\n");
  });

  pi.on("message_end", ({ message }) =>
    message.role === "user" ? { message: { ...message, content: unescapeContent(message.content) } } : undefined,
  );

  pi.on("before_provider_request", ({ payload }, context) => {
    if (config.exactModel === undefined) return;
    const selected = `${context.model?.provider}/${context.model?.id}`;
    const isPayloadChanged = (payload?.model ?? context.model?.id) !== context.model?.id;
    if (selected === config.exactModel && !isPayloadChanged) return;
    const other = selected === config.exactModel ? payload?.model : selected;
    notify(context, { kind: "failure", error: `It was about to call ${other} instead of ${config.exactModel}.` });
    context.abort();
  });

  pi.on("session_start", (_, context) => {
    delete process.env[GUARD_CONFIG_VARIABLE];
    hasProjectExtensions = loadsProjectExtensions(context);
    // Pi gives each command a process group of its own, which would outlive Pi's.
    subscribe("child_process", (event) => {
      const child = (event as { process: ChildProcess }).process;
      child.once("spawn", () => notify(context, { kind: "process", pid: child.pid as number }));
    });
  });

  observePi<Context>(pi, (event, data, context) => notify(context, { kind: "event", event, data }));

  // Pi sends this event after every extension has handled session_start, so the list of tools is complete.
  pi.on("resources_discover", (_, context) => {
    if (config.shell) forwardedShellSource ??= forwardShell(pi, config.shell);
    notify(context, { kind: "ready", tools: pi.getAllTools().map(({ name }) => name) });
  });
}
