// Turns a request into a child's record, or refuses it. Nothing is launched here.

import { statSync } from "node:fs";
import { join, relative } from "node:path";
import type { BuiltInContext } from "../../../guest-types/built-in.js";
import { FabricError } from "../../../guest-types/errors.js";
import { TOOL_NAME } from "../../../guest-types/tool-name.js";
import { realPathOf } from "../../../platform/fs/paths.js";
import { oneLine } from "../../../platform/values/clip.js";
import { addUsage } from "../../../platform/values/usage.js";
import { chosenKernel, transportNamed } from "../model/request.js";
import type { LaunchSettings, Runner } from "../model/runner.js";
import { clampThinking } from "../model/thinking.js";
import { narrowPolicy } from "../policy/narrow.js";
import { rootPolicy } from "../policy/policy.js";
import {
  invalidRequest,
  requireDepth,
  requireSandbox,
  validateFields,
  validateRunner,
} from "../policy/validate-request.js";
import { resolveChoice } from "../runners/models.js";
import { writeFork } from "../runners/pi/transcript.js";
import { forwardedActions } from "../tools/forwarded-actions.js";
import { gitWith } from "../worktree/git.js";
import { planWorktree } from "../worktree/worktree.js";
import { withAvailableTools } from "./available-tools.js";
import { buildPrompt } from "./build-prompt.js";
import type { Planning } from "./interfaces.js";
import { type ChildRecord, newChildId, RECORD_VERSION } from "./store.js";

const NAME_CHARS = 100;
const TASK_AS_NAME_CHARS = 30;

function nameOf({ name = "", task }: Planning["request"]): string {
  return oneLine(name.replaceAll("\0", ""), NAME_CHARS) || oneLine(task.replaceAll("\0", ""), TASK_AS_NAME_CHARS);
}

async function worktreeFor(
  { services, runners, request, parent }: Planning,
  id: string,
  cwd: string,
): Promise<ChildRecord["worktree"]> {
  if (!request.worktree) return undefined;
  if (parent?.terms.writePolicy)
    throw new FabricError(
      "denied",
      "An agent under a write policy cannot make a worktree, which writes to the repository.",
    );
  const { home, config, aliases } = services;
  const worktree = await planWorktree(gitWith(runners.env), cwd, join(home.folder("worktrees"), id), id);
  aliases.add(worktree.path, worktree.origin);
  return { ...worktree, setup: request.worktreeSetup ?? config.agents.worktree.setup, isReady: false };
}

/** A Pi child inherits its parent's model and thinking level, unless the request says otherwise. */
async function modelFor(
  { services, runners, request, parent }: Planning,
  runner: Runner,
): Promise<Pick<LaunchSettings, "model" | "thinking">> {
  const inherited = runner.name !== "pi" ? undefined : (parent?.report ?? services.session?.current());
  return {
    model: inherited?.model,
    thinking: inherited?.thinking,
    ...(await resolveChoice(request, runner.name, runners)),
  };
}

/** `prepare` is the first write to disk, so it is called only once the child is sure to be queued. */
export async function planChild(
  given: Planning,
  context: BuiltInContext,
): Promise<{ record: ChildRecord; prepare(): Promise<void> }> {
  const { services, runners, store, extras, parent } = given;
  const { config, session } = services;
  const parentPolicy = parent?.terms ?? rootPolicy(services);
  requireDepth(parentPolicy.depth + 1, config.agents.maxDepth);
  validateFields(given.request);
  const runner = runners.require(given.request.runner);
  await runners.requireVersion(runner);
  const { planning, warnings } = await withAvailableTools(given, runner);
  const { request } = planning;
  const requestedCwd = realPathOf(request.cwd ?? ".", context);
  if (!statSync(requestedCwd, { throwIfNoEntry: false })?.isDirectory())
    throw invalidRequest(`\`cwd\` is not a folder: ${requestedCwd}`);

  const { id = newChildId() } = planning;
  const worktree = await worktreeFor(planning, id, requestedCwd);
  const cwd = worktree ? join(worktree.path, relative(worktree.origin, requestedCwd)) : requestedCwd;
  const policy = narrowPolicy(parentPolicy, planning, { id, cwd }, services);
  policy.kernel ??= config.executor.kernel;
  validateRunner(runner, planning, policy);
  await requireSandbox(policy, services);
  const hasHostTools = runner.capabilities.includes("hostTools");
  const forwarded = hasHostTools ? await forwardedActions(policy, request, services.catalog) : [];
  const { model, thinking: requestedThinking } = await modelFor(planning, runner);
  const thinking = requestedThinking && clampThinking(requestedThinking, policy.thinkingBounds);
  const { seed = "task", extensions = true, tools } = request;
  const isFabricExpected = session !== undefined || chosenKernel(request) !== undefined;
  const sharesPrompt = seed === "branch" && !parent && !tools && policy.kernel === config.executor.kernel;
  const { systemPrompt, skills, message, fork } = await buildPrompt(planning, runner, policy);

  const record: ChildRecord = {
    version: RECORD_VERSION,
    owner: services.home.owners.self(),
    report: {
      id,
      name: nameOf(request),
      agent: request.agent,
      runner: runner.name,
      kernel: hasHostTools && extensions ? policy.kernel : undefined,
      transport: transportNamed(request.transport),
      status: "queued",
      text: "",
      warnings,
      usage: addUsage(),
      turns: 0,
      toolCalls: 0,
      model,
      thinking,
      requestedThinking: thinking === requestedThinking ? undefined : requestedThinking,
      cwd,
      depth: policy.depth,
      parentId: parent?.report.id,
    },
    terms: policy,
    settings: {
      model,
      persona: request.persona,
      exactModel: request.modelMatch === "exact",
      thinking,
      systemPrompt,
      basePrompt: extras?.basePrompt,
      tuning: extras?.tuning,
      skills,
      extensions,
      extensionFlags: session?.extensionFlags(cwd),
    },
    timeoutMs: Math.max(request.timeoutMs ?? 0, config.agents.timeoutMs),
    schema: request.schema,
    maxTurns: request.maxTurns,
    lent: forwarded,
    offersFabric: hasHostTools && extensions && (policy.recursive || (tools?.includes(TOOL_NAME) ?? isFabricExpected)),
    presentation: sharesPrompt ? session?.presentation() : undefined,
    worktree,
    unsent: [message],
  };
  return {
    record,
    prepare: async () => fork && writeFork(store.create(id), cwd, fork),
  };
}
