// Builds the `Launch` that a runner gets: the child's settings, and the callbacks by which the runner reports.

import { errorCode, errorMessage, FabricError } from "../../../guest-types/errors.js";
import { TOOL_NAME } from "../../../guest-types/tool-name.js";
import { clip, oneLine } from "../../../platform/values/clip.js";
import { concludeChildTurn } from "../handoff/nested.js";
import { requireShortText } from "../model/limits.js";
import type { Launch } from "../model/runner.js";
import { hostShellOf } from "../tools/host-shell.js";
import { hostToolsOf } from "../tools/host-tools.js";
import type { RunningChild, SharedResources } from "./interfaces.js";

const LOGGED_INPUT_CHARS = 300;
const LOGGED_OUTPUT_CHARS = 4000;

function toolsOf({ record: { terms }, runner }: RunningChild): string[] | undefined {
  return terms.tools?.filter((name) => name !== TOOL_NAME && (runner.tools?.includes(name) ?? true));
}

function hasAction({ catalog }: SharedResources["services"], ref: string): Promise<boolean> {
  return catalog.describe(ref).then(
    () => true,
    () => false,
  );
}

/** A runner that cannot ask for approval may use its tools on anything, so each tool's widest use is approved up front. */
export async function approveAtLaunch(child: RunningChild, { services }: SharedResources): Promise<void> {
  const { runner } = child;
  if (runner.capabilities.includes("approvals")) return;
  for (const tool of toolsOf(child) ?? runner.tools ?? []) {
    const ref = (await hasAction(services, `pi.${tool}`)) ? `pi.${tool}` : `extensions.${tool}`;
    // No rule can judge a command whose name is a variable, so none allows the whole shell by chance.
    const args = tool === "bash" ? { command: "$ANY_COMMAND" } : { path: "/" };
    await services.authorize(child, ref, args, child.signal).catch((error) => {
      const message = `The runner "${runner.name}" cannot ask before it uses "${tool}". ${errorMessage(error)}`;
      throw new FabricError(errorCode(error), message, {
        hint: runner.whyNoToolList ? undefined : "Or leave it out of `tools`.",
      });
    });
  }
}

export function createLaunch(child: RunningChild, { services, runners, store }: SharedResources): Launch {
  const { report, settings, terms, maxTurns } = child.record;
  let runningTools = 0;
  /** The turns of this launch that asked for tools. */
  const toolTurns = new Set<number>();
  return {
    ...settings,
    ...child.processes.spawnContextFor(child.runner, report.cwd, { ...runners.env, ...child.env }),
    id: report.id,
    name: report.name,
    folder: store.pathOf(report.id),
    tools: toolsOf(child),
    thinkingBounds: terms.thinkingBounds,
    hostTools: hostToolsOf(child, services),
    shell: hostShellOf(child, services),
    runnerSessionId: report.runnerSessionId,
    locator: child.record.locator,
    saveLocator(locator) {
      child.record.locator = locator;
      store.save(child.record);
    },
    earlierUsage: report.usage,
    signal: child.signal,
    async judge(ref, args, callSignal = child.signal, extended = undefined) {
      const signal = AbortSignal.any([callSignal, child.signal]);
      const vet = () =>
        services.session?.vet(ref, args, { extended: settings.extensions ? extended : undefined, signal });
      await child.notingDenial(services.authorize(child, ref, args, signal).then(vet));
    },
    concludeTurn: (signal) => concludeChildTurn(child, store.pathOf(report.id), signal),
    refused: (reason) => child.noteDenial(reason),
    relay: async (dialog) =>
      services.session?.relay(
        { ...dialog, title: `Agent ${JSON.stringify(report.name)}: ${dialog.title}` },
        child.signal,
      ),
    log: (text, role = "note") => child.log(text, { role }),
    toolStarted(name, input) {
      toolTurns.add(report.turns);
      if (toolTurns.size === maxTurns)
        return child.end("failed", `It had no answer after maxTurns (${maxTurns}). agents.followUp lets it go on.`);
      runningTools++;
      const text = JSON.stringify(input ?? {});
      child.log(`> ${name} ${oneLine(text, LOGGED_INPUT_CHARS)}`, { role: "tool_call", tool: name, text });
      child.update({ currentTool: name, toolCalls: report.toolCalls + 1 });
    },
    toolEnded(output, outcome) {
      child.log(clip(output, LOGGED_OUTPUT_CHARS), { role: "tool_result", ...outcome });
      if (--runningTools <= 0) child.update({ currentTool: undefined });
    },
    said(text) {
      requireShortText("Its message", text.length);
      child.log(text, { role: "assistant" });
      child.update({ turns: report.turns + 1, text: text || report.text });
    },
    heard: (text) => child.messages.noteRead(text),
    emit: (event, data) => child.listing.emit(event, data),
    spent: (usage) => child.spend(usage),
    learned(facts) {
      const isChanged = settings.thinking && facts.thinking && facts.thinking !== settings.thinking;
      child.update({
        ...facts,
        requestedThinking: report.requestedThinking ?? (isChanged ? settings.thinking : undefined),
      });
      child.save();
    },
    fail: (error) => child.end("failed", error),
  };
}
