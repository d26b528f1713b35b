// Pi's start waits only for this module. The Fabric, with its schemas and validators, loads later.
import type { ExtensionContext, ToolDefinition } from "@earendil-works/pi-coding-agent";
import { errorMessage } from "../../guest-types/errors.js";
import { TOOL_NAME } from "../../guest-types/tool-name.js";
import { GUARD_CONFIG_VARIABLE } from "../../providers/agents/runners/pi/guard-protocol.js";
import { cardRenderers, LATE_RESULT, lateResultRenderer, MAIL, PEER_NOTICE } from "./card.js";
import { enforceCodeMode, guardDirectCalls, hiddenTools } from "./code-mode.js";
import { Fallback } from "./fallback.js";
import { keepingActiveTools, notify, type PiHost } from "./pi-host.js";
import { readState, switchBack } from "./prewalk/state.js";
import type { Session } from "./session.js";

/** Lets Pi draw its first frame before the Fabric loads. */
const LOAD_DELAY_MS = 200;

export function activate(host: PiHost): void {
  // A child agent's fabric_exec comes from its parent, with its parent's limits.
  if (process.env[GUARD_CONFIG_VARIABLE]) return;
  const { pi } = host;
  const fallback = new Fallback();
  let session: Session | undefined;
  let opening: Promise<Session> | undefined;
  let timer: NodeJS.Timeout | undefined;

  /** The tool until a Fabric is open. It keeps Pi's tools hidden, since the config may have denied them. */
  const placeholder: ToolDefinition = {
    name: TOOL_NAME,
    label: "Fabric",
    description: "Run a program.",
    promptSnippet: "Run a program that calls the tools",
    parameters: { type: "object", properties: { code: { type: "string" } } },
    exposure: "model-only",
    prepareLoadout: (loadout) => ({ hiddenDeclarations: fallback.isOn ? [] : hiddenTools(loadout) }),
    execute: async (...call) => (await open(call[4])).execute(...call),
    ...cardRenderers(host, () => session?.kernel),
  };

  function open(ctx: ExtensionContext): Promise<Session> {
    opening ??= import("./session.js")
      .then(async ({ Session }) => (session = await Session.open(host, ctx, placeholder, fallback)))
      .catch((error) => {
        opening = undefined;
        throw error;
      });
    return opening;
  }

  async function prepare(ctx: ExtensionContext): Promise<void> {
    clearTimeout(timer);
    if (!pi.getActiveTools().includes(TOOL_NAME)) return;
    await open(ctx).catch(async (error) => {
      await fallback.begin(ctx, errorMessage(error));
      if (!session) keepingActiveTools(pi, () => pi.registerTool(placeholder));
    });
  }

  pi.registerTool(placeholder);
  for (const type of [LATE_RESULT, MAIL, PEER_NOTICE]) pi.registerMessageRenderer(type, lateResultRenderer(host));
  pi.registerCommand("fabric", {
    description: "List Fabric's runs and agents, stop, undo or inspect one, open the live view, or arm prewalk",
    getArgumentCompletions: (prefix) => session?.completions(prefix) ?? null,
    handler: (line, ctx) =>
      open(ctx)
        .then((opened) => opened.command(line, ctx))
        .catch((error) => notify(ctx, errorMessage(error), "error")),
  });
  pi.on("session_start", async (_, ctx) => {
    await switchBack(pi, ctx, readState(ctx));
    timer = setTimeout(() => prepare(ctx).catch(() => {}), LOAD_DELAY_MS).unref();
  });
  pi.on("before_agent_start", (_, ctx) => prepare(ctx));
  pi.on("before_agent_start", (event) => session?.peers.noticeAtStart(event));
  pi.on("before_agent_start", () => session?.peers.mailAtStart());
  pi.on("session_shutdown", async () => {
    clearTimeout(timer);
    await (await opening?.catch(() => undefined))?.close();
  });
  guardDirectCalls(pi, async (tool, ctx) => {
    // The mode holds even while `fabric_exec` is switched off. Without a mode, no Fabric is opened for it.
    if (!session && !(await import("./restrictions.js")).hasSchemaMode(ctx)) return undefined;
    return (await open(ctx)).refuseDirectCall(tool);
  });
  enforceCodeMode(pi, () => !(session?.declaresTools ?? fallback.isOn) && pi.getActiveTools().includes(TOOL_NAME));
}
