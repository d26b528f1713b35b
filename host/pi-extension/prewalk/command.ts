// `/fabric prewalk`.
import type { ExtensionAPI, ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import { FabricError } from "../../../guest-types/errors.js";
import { TOOL_NAME } from "../../../guest-types/tool-name.js";
import { within } from "../../../platform/async.js";
import { resolveModel } from "../../../providers/agents/runners/models.js";
import { modelsOf } from "../../../providers/agents/runners/pi/catalog.js";
import { notify } from "../pi-host.js";
import type { Prewalk } from "./prewalk.js";
import type { PrewalkState } from "./state.js";

const USAGE = "Use /fabric prewalk [TASK], or /fabric prewalk with one of --status, --off, --disable and --enable.";
const DISABLED = "Prewalk is disabled in this session. /fabric prewalk --enable allows it again.";
const START_TIMEOUT_MS = 60_000;

function statusOf({ state: { armed, switched, isDisabled }, obstacle, fabric }: Prewalk): string {
  if (switched) return `Prewalk has switched to ${switched.to}, and goes back to ${switched.from} afterwards.`;
  if (isDisabled) return DISABLED;
  if (!armed) return obstacle ?? "Prewalk is not armed.";
  return (
    obstacle ?? `Prewalk is armed: ${armed.model} takes over after the first change (${fabric.config.prewalk.mode}).`
  );
}

/** Gives undefined if the user picks none. */
async function chooseExecutor({ fabric }: Prewalk, ctx: ExtensionCommandContext): Promise<PrewalkState["armed"]> {
  const { model, thinking } = fabric.config.prewalk;
  const models = modelsOf(ctx.modelRegistry.getAvailable());
  if (!model && !ctx.hasUI) throw new FabricError("usage", "Set prewalk.model to the model that finishes the work.");
  const keys = models.map(({ key }) => key);
  const wanted = model || (await ctx.ui.select("Which model finishes the work?", keys));
  if (!wanted) return undefined;
  const choice = resolveModel(wanted, models, fabric.config.models.aliases);
  if (!choice.model)
    throw new FabricError("usage", `"${wanted}" means the current model. Set prewalk.model to another.`);
  return { ...choice, model: choice.model, ...(thinking !== "inherit" && { thinking }) };
}

/** In print mode Pi exits when the command returns, so the command lasts until the task's run has settled. */
async function submit(pi: ExtensionAPI, ctx: ExtensionCommandContext, task: string): Promise<void> {
  if (ctx.hasUI) return pi.sendUserMessage(task, { deliverAs: "followUp" });
  const started = new Promise((resolve) => pi.on("agent_start", resolve));
  const settled = new Promise((resolve) => pi.on("agent_settled", resolve));
  pi.sendUserMessage(task);
  await within(started, START_TIMEOUT_MS);
  if (!ctx.isIdle()) await settled;
}

async function arm(pi: ExtensionAPI, prewalk: Prewalk, ctx: ExtensionCommandContext): Promise<boolean> {
  const { isDisabled, switched } = prewalk.state;
  if (isDisabled || switched || prewalk.obstacle) throw new FabricError("usage", statusOf(prewalk));
  if (!pi.getActiveTools().includes(TOOL_NAME))
    throw new FabricError("usage", `Prewalk needs ${TOOL_NAME}, which is off.`);
  const executor = await chooseExecutor(prewalk, ctx);
  if (executor) prewalk.arm(executor);
  return executor !== undefined;
}

export async function runPrewalkCommand(
  pi: ExtensionAPI,
  prewalk: Prewalk,
  argument: string,
  ctx: ExtensionCommandContext,
): Promise<void> {
  const flags: Record<string, () => unknown> = {
    "--status": () => {},
    "--off": () => prewalk.cancel(),
    "--disable": () => prewalk.cancel({ isDisabled: true }),
    "--enable": () => prewalk.update({ isDisabled: undefined }),
  };
  const isFlag = argument.startsWith("--");
  if (isFlag && !flags[argument]) throw new FabricError("usage", USAGE);
  if (isFlag) await flags[argument]?.();
  const isArmed = !isFlag && (await arm(pi, prewalk, ctx));
  notify(ctx, statusOf(prewalk), "info");
  if (isArmed && argument) await submit(pi, ctx, argument);
}
