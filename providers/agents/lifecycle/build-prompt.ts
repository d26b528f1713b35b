// Builds what a child is given at its start: its system prompt, its skills, its seed and its task.

import { TOOL_NAME } from "../../../guest-types/tool-name.js";
import { spell } from "../../../platform/declarations/wording.js";
import { chooseSkills } from "../definitions/skills.js";
import { requireShortText } from "../model/limits.js";
import type { AgentRequest } from "../model/request.js";
import type { Runner, Skill } from "../model/runner.js";
import { describePolicy } from "../policy/denial.js";
import type { AgentPolicy } from "../policy/policy.js";
import { invalidRequest } from "../policy/validate-request.js";
import { completedTurns, readBranch, type SessionEntry, sessionFile, withSnippet } from "../runners/pi/transcript.js";
import { schemaInstruction } from "./answer-schema.js";
import type { Planning } from "./interfaces.js";

const SEED_MESSAGES = 12;
const SHELL_CLAUSES = { deny: ", and cannot run commands", sandbox: ", in its commands too", unconfined: "" };

interface Prompt {
  systemPrompt: string;
  /** The skills to list. If undefined, the runner finds its own. */
  skills: Skill[] | undefined;
  message: string;
  /** The conversation that the child continues, for `seed: "branch"`. */
  fork: SessionEntry[] | undefined;
}

async function parentConversation({ services, store, runners, parent }: Planning): Promise<SessionEntry[]> {
  if (parent) return readBranch(sessionFile(store.pathOf(parent.report.id)));
  if (services.session) return services.session.branch();
  // Pi sets this variable for the commands that it runs.
  const file = runners.env.PI_SESSION_FILE;
  if (file) return readBranch(file);
  throw invalidRequest(
    "`seed` needs a Pi conversation, and this caller is not in one.",
    "Put what the child must know in `task`.",
  );
}

function instructions(
  { seed, systemPrompt, schema }: AgentRequest,
  { writePolicy, recursive, delegation, depth, kernel = "typescript" }: AgentPolicy,
  maxDepth: number,
): (string | false | undefined)[] {
  // A fork gets no generic instructions, since changing its prompt would lose the cached prefix.
  const isFork = seed === "branch";
  const canRecurse = recursive && !delegation && depth < maxDepth;
  return [
    !isFork &&
      "Another agent gave you this task. Nobody can answer questions. It gets only your last message, so make that complete.",
    !isFork && canRecurse && spell(kernel, `To hand on a part of the work, call agents.run({task}) in ${TOOL_NAME}.`),
    writePolicy && `This agent ${describePolicy(writePolicy)}${SHELL_CLAUSES[writePolicy.shell]}.`,
    systemPrompt?.trim() && systemPrompt,
    schema && schemaInstruction(schema),
  ];
}

async function availableSkills({ runners, extras, parent }: Planning, runner: Runner): Promise<Skill[]> {
  const inherited = extras && parent?.terms.delegation ? undefined : parent?.settings.skills;
  const own = extras?.skills ?? [];
  const others = inherited ?? (await runners.catalog(runner)).skills ?? [];
  return [...own, ...others.filter(({ name }) => !own.some((skill) => skill.name === name))];
}

export async function buildPrompt(planning: Planning, runner: Runner, policy: AgentPolicy): Promise<Prompt> {
  const { request, services } = planning;
  const { task, seed = "task", seedMessages = SEED_MESSAGES } = request;
  const { listed, texts } = await chooseSkills(request.skills, () => availableSkills(planning, runner));
  const parts = [...instructions(request, policy, services.config.agents.maxDepth), ...texts];
  const systemPrompt = parts.filter(Boolean).join("\n\n");
  requireShortText("The system prompt", systemPrompt.length);
  const conversation = seed === "task" ? [] : await parentConversation(planning);
  const message = seed === "snippet" ? withSnippet(task, conversation, seedMessages) : task;
  requireShortText("`task` with its snippet", message.length);
  return { systemPrompt, skills: listed, message, fork: seed === "branch" ? completedTurns(conversation) : undefined };
}
