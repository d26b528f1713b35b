// The checks of a request that need nothing but the request, its runner and its policy.

import { FabricError } from "../../../guest-types/errors.js";
import type { HostServices } from "../../../guest-types/host-services.js";
import type { Wording } from "../../../guest-types/kernels.js";
import { TOOL_NAME } from "../../../guest-types/tool-name.js";
import { inBoth } from "../../../platform/declarations/wording.js";
import { listNames } from "../../../platform/values/nearest-name.js";
import type { ResolvedRequest } from "../definitions/definition.js";
import { requireUsableSchema } from "../lifecycle/answer-schema.js";
import { AGENT_LIMITS, requireShortText, requireWithin } from "../model/limits.js";
import { type AgentRequest, chosenKernel, coreToolNamed } from "../model/request.js";
import type { Capability, Runner } from "../model/runner.js";
import { requireCapability } from "../runners/runner-table.js";
import { type AgentPolicy, confinementOf } from "./policy.js";

export function invalidRequest(message: string | Wording, hint?: string | Wording): FabricError {
  return new FabricError("invalid_arguments", message, { hint });
}

export function requireDepth(depth: number, maxDepth: number): void {
  if (depth <= maxDepth) return;
  throw new FabricError("limit_exceeded", `A child would be at depth ${depth}, and agents.maxDepth is ${maxDepth}.`, {
    hint: "Do the work without a child.",
  });
}

/** `waiting` are the messages that are queued for the child. */
export function requireRoomForMessage(waiting: string[], message: string): void {
  requireShortText("`message`", message.length);
  const what = "With this message, the child's queue";
  const hint = "Wait for its answer first.";
  requireWithin(what, waiting.length + 1, "messages", AGENT_LIMITS.waitingMessages, hint);
  const chars = waiting.reduce((sum, { length }) => sum + length, message.length);
  requireWithin(what, chars, "characters", AGENT_LIMITS.textChars, hint);
}

export function validateFields(request: AgentRequest): void {
  const { recursive, extensions, tools, worktree, worktreeSetup, seed, seedMessages, model, modelMatch, schema } =
    request;
  if (extensions === false && (recursive || chosenKernel(request) || tools?.includes(TOOL_NAME)))
    throw invalidRequest(inBoth(`\`extensions: false\` takes away ${TOOL_NAME}, which this request needs.`));
  if (worktreeSetup?.trim() && !worktree) throw invalidRequest(inBoth("`worktreeSetup` needs `worktree: true`."));
  if (seedMessages !== undefined && seed !== "snippet")
    throw invalidRequest(inBoth('`seedMessages` needs `seed: "snippet"`.'));
  if (modelMatch && model === undefined) throw invalidRequest(inBoth('`modelMatch: "exact"` needs a `model`.'));
  requireShortText("`task`", request.task.length);
  requireWithin("`tools`", tools?.length ?? 0, "names", AGENT_LIMITS.names);
  if (schema) requireUsableSchema(schema);
  for (const name of tools ?? []) {
    // Pi ignores a name that it does not know, which would leave the child without the tool.
    const meant = coreToolNamed(name);
    if (meant && meant !== name) throw invalidRequest(`No tool is named "${name}".`, `Write "${meant}".`);
  }
}

export function requireDurable({ queue, systemPrompt, skills, seed }: AgentRequest & { queue?: boolean }): void {
  const fields = {
    queue,
    systemPrompt: systemPrompt?.trim(),
    skills: skills !== undefined,
    'seed: "branch"': seed === "branch",
  };
  const [refused] = Object.entries(fields).find(([, isGiven]) => isGiven) ?? [];
  if (refused)
    throw invalidRequest(
      `\`${refused}\` cannot be used with \`residency: "durable"\`.`,
      "Put what it must know in `task`.",
    );
}

export async function requireSandbox(policy: AgentPolicy, { sandbox }: HostServices): Promise<void> {
  const reason = confinementOf(policy) && (await sandbox.whyUnavailable());
  if (reason) throw new FabricError("unsupported", `\`shell: "sandbox"\` needs the sandbox. ${reason}`);
}

export function validateRunner(runner: Runner, { request, extras }: ResolvedRequest, policy: AgentPolicy): void {
  const { writePolicy, scope, tools, confirm, delegation } = policy;
  const needs: [unknown, Capability, string][] = [
    [request.recursive, "hostTools", "`recursive`"],
    [chosenKernel(request), "hostTools", "`kernel`"],
    [request.modelMatch, "exactModel", "`modelMatch`"],
    [request.persona, "persona", "`persona`"],
    [request.skills !== undefined, "skills", "`skills`"],
    [request.seed && request.seed !== "task", "seed", "`seed`"],
    [request.thinking ?? request.thinkingBounds, "thinking", "`thinking`"],
    [writePolicy, "confinement", "a write policy (`readOnly`, `writableRoots` or `shell`, also when inherited)"],
    [confinementOf(policy), "sandbox", '`shell: "sandbox"`'],
    [scope, "approvals", "a scope"],
    [request.maxTurns, "approvals", "`maxTurns`"],
    [confirm?.length, "approvals", "`permissions` that need confirmation"],
    [delegation?.agents.length, "hostTools", "`subagents`"],
    [extras?.tuning, "tuning", "`ai.options`, `ai.providers` and `session`"],
    [extras?.basePrompt !== undefined, "tuning", "a system prompt in place of its own"],
    [request.tools?.includes(TOOL_NAME), "hostTools", TOOL_NAME],
  ];
  for (const [isNeeded, capability, need] of needs) if (isNeeded) requireCapability(runner, capability, need);
  if (tools && runner.whyNoToolList) {
    const message = `The runner "${runner.name}" cannot keep a child to a list of tools, given or inherited.`;
    throw new FabricError("unsupported", `${message} ${runner.whyNoToolList}`, {
      hint: "Leave `tools` out, or use another runner.",
    });
  }
  const unsupported =
    runner.tools && request.tools && tools?.find((name) => name !== TOOL_NAME && !runner.tools?.includes(name));
  if (unsupported) {
    throw new FabricError("unsupported", `The runner "${runner.name}" has no tool "${unsupported}".`, {
      hint: `It has ${listNames(runner.tools ?? []) || "none"}.`,
    });
  }
}
