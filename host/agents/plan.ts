// Turns a request into a child's record. All that can be refused is refused here, before anything is launched.
import { statSync } from "node:fs";
import { join, relative } from "node:path";
import type { CallContext } from "../../guest-types/action.js";
import { oneLine } from "../../guest-types/clip.js";
import { FabricError } from "../../guest-types/errors.js";
import { addUsage } from "../../guest-types/usage.js";
import { gitWith } from "../../providers/agents/git.js";
import { resolveModel } from "../../providers/agents/models.js";
import {
  completedTurns,
  readBranch,
  type SessionEntry,
  sessionFile,
  withSnippet,
  writeFork,
} from "../../providers/agents/pi/transcript.js";
import type { AgentRequest } from "../../providers/agents/request.js";
import type { Runner, Settings } from "../../providers/agents/runner.js";
import { chooseSkills } from "../../providers/agents/skills.js";
import { schemaInstruction } from "../../providers/agents/structured.js";
import { clampThinking } from "../../providers/agents/thinking.js";
import { planWorktree } from "../../providers/agents/worktree.js";
import { realPathOf } from "../../providers/pi/paths.js";
import { thisOwner } from "../journal/owner.js";
import { TOOL_NAME } from "../tool.js";
import { checkFields, checkRunner, invalidRequest, requireDepth } from "./admission.js";
import type { Family } from "./family.js";
import { lendActions } from "./lent-actions.js";
import type { Casting } from "./named/definition.js";
import { describePolicy } from "./refusal.js";
import { type ChildRecord, newChildId, RECORD_VERSION } from "./store.js";
import { narrowTerms, rootTerms, type Terms } from "./terms.js";

const SEED_MESSAGES = 12;
const NAME_CHARS = 30;

/** `parent` is absent for the root's own children. */
interface Planning extends Casting {
  family: Family;
  parent: ChildRecord | undefined;
}

async function worktreeFor(
  { family, request, parent }: Planning,
  id: string,
  cwd: string,
): Promise<ChildRecord["worktree"]> {
  if (!request.worktree) return undefined;
  if (parent?.terms.writePolicy)
    throw new FabricError(
      "denied",
      "An agent under a write policy cannot make a worktree, which writes to the repository.",
    );
  const { home, config, authority } = family.services;
  const worktree = await planWorktree(
    gitWith(family.runners.env),
    cwd,
    join(home.folder("worktrees"), id),
    `fabric/${id}`,
  );
  authority.standIns.add(worktree.path, worktree.origin);
  return { ...worktree, setup: request.worktreeSetup ?? config.agents.worktree.setup, isReady: false };
}

async function conversationOf({ family: { services, store, runners }, parent }: Planning): Promise<SessionEntry[]> {
  if (parent) return readBranch(sessionFile(store.pathOf(parent.report.id)));
  if (services.session) return services.session.branch();
  // Pi sets this for the commands that it runs.
  const file = runners.env.PI_SESSION_FILE;
  if (file) return readBranch(file);
  throw invalidRequest(
    "`seed` needs a Pi conversation, and this caller is not in one.",
    "Put what the child must know in `task`.",
  );
}

/** A Pi child thinks as its parent does, unless the request says otherwise. */
async function modelFor(
  { family, request, parent }: Planning,
  runner: Runner,
): Promise<Pick<Settings, "model" | "thinking">> {
  const inherited = runner.name !== "pi" ? undefined : (parent?.report ?? family.services.session?.current());
  const { model = inherited?.model, modelMatch } = request;
  const isListed = request.model !== undefined && runner.capabilities.includes("exactModel");
  const resolved = isListed
    ? resolveModel(model as string, (await family.runners.catalog(runner)).models, modelMatch === "exact")
    : { model, thinking: undefined };
  return { model: resolved.model, thinking: request.thinking ?? resolved.thinking ?? inherited?.thinking };
}

function instructions(
  { seed, systemPrompt, schema }: AgentRequest,
  { writePolicy, recursive, delegation, depth }: Terms,
  maxDepth: number,
): (string | false | undefined)[] {
  return [
    // A fork's prompt is left alone where it can be, since its cached prefix is the point of forking.
    seed !== "branch" &&
      "Another agent gave you this task. Nobody can answer questions. It gets only your last message, so make that complete.",
    seed !== "branch" &&
      recursive &&
      !delegation &&
      depth < maxDepth &&
      `To hand on a part of the work, call agents.run({task}) in ${TOOL_NAME}.`,
    writePolicy &&
      `This agent ${describePolicy(writePolicy)}${writePolicy.shell === "deny" ? ", and cannot run commands" : ""}.`,
    systemPrompt?.trim() && systemPrompt,
    schema && schemaInstruction(schema),
  ];
}

/** `prepare` leaves the first trace on disk, so it is called only once the child is sure to be queued. */
export async function planChild(
  planning: Planning,
  context: CallContext,
): Promise<{ record: ChildRecord; prepare(): Promise<void> }> {
  const { family, request, role, parent } = planning;
  const { config, authority, session } = family.services;
  const outer = parent?.terms ?? rootTerms(family.services);
  requireDepth(outer.depth + 1, config.agents.maxDepth);
  checkFields(request);
  const runner = family.runners.require(request.runner);
  const given = realPathOf(request.cwd ?? ".", context);
  if (!statSync(given, { throwIfNoEntry: false })?.isDirectory())
    throw invalidRequest(`\`cwd\` is not a folder: ${given}`);

  const id = newChildId();
  const worktree = await worktreeFor(planning, id, given);
  const cwd = worktree ? join(worktree.path, relative(worktree.origin, given)) : given;
  const terms = narrowTerms(outer, planning, { id, cwd }, authority.standIns);
  checkRunner(runner, planning, terms);
  const lent = runner.capabilities.includes("hostTools")
    ? await lendActions(terms, request, family.services.registry)
    : [];
  const { model, thinking: wanted } = await modelFor(planning, runner);
  const thinking = wanted && clampThinking(wanted, terms.thinkingBounds);
  const skills = await chooseSkills(request.skills, async () => {
    const inherited = role && parent?.terms.delegation ? undefined : parent?.settings.skills;
    const own = role?.skills ?? [];
    const others = inherited ?? (await family.runners.catalog(runner)).skills ?? [];
    return [...own, ...others.filter(({ name }) => !own.some((skill) => skill.name === name))];
  });
  const { task, seed = "task", seedMessages = SEED_MESSAGES, extensions = true, tools } = request;
  const conversation = seed === "task" ? [] : await conversationOf(planning);

  const record: ChildRecord = {
    version: RECORD_VERSION,
    owner: thisOwner(),
    report: {
      id,
      name: oneLine(request.name?.replaceAll("\0", "") ?? "", 100) || oneLine(task.replaceAll("\0", ""), NAME_CHARS),
      agent: request.agent,
      runner: runner.name,
      status: "queued",
      text: "",
      usage: addUsage(),
      turns: 0,
      toolCalls: 0,
      model,
      thinking,
      requestedThinking: thinking === wanted ? undefined : wanted,
      cwd,
      depth: terms.depth,
      parentId: parent?.report.id,
    },
    terms,
    settings: {
      model,
      exactModel: request.modelMatch === "exact",
      thinking,
      systemPrompt: [...instructions(request, terms, config.agents.maxDepth), ...skills.texts]
        .filter(Boolean)
        .join("\n\n"),
      basePrompt: role?.basePrompt,
      tuning: role?.tuning,
      skills: skills.listed,
      extensions,
      extensionFlags: session?.extensionFlags(),
    },
    timeoutMs: Math.max(request.timeoutMs ?? 0, config.agents.timeoutMs),
    schema: request.schema,
    maxTurns: request.maxTurns,
    lent,
    offersFabric:
      runner.capabilities.includes("hostTools") &&
      extensions &&
      (terms.recursive || (tools?.includes(TOOL_NAME) ?? session !== undefined)),
    presentation: seed === "branch" && !parent && !tools ? session?.presentation() : undefined,
    worktree,
    unsent: [seed === "snippet" ? withSnippet(task, conversation, seedMessages) : task],
  };
  return {
    record,
    prepare: async () =>
      seed === "branch" ? writeFork(family.store.create(id), cwd, completedTurns(conversation)) : undefined,
  };
}
