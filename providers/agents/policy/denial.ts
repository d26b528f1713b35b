import { propertyPath } from "../../../guest-types/declarations/property-name.js";
import type { CallView } from "../../../guest-types/principal.js";
import { pathOfResource } from "../../../guest-types/resources.js";
import { type AgentPolicy, DELEGATION_TOOL, type Delegation, isWritable, type WritePolicy } from "./policy.js";

const MCP_TOOL_PREFIX = /^mcp__(.+?)__/;

/** A tool list may hold refs, Pi's tool names, and MCP tools spelled as `mcp__server__tool`. */
function isListed(tools: string[], { ref, path, name, provider }: CallView): boolean {
  if (tools.includes(ref) || tools.includes(path)) return true;
  if (provider === "pi" || provider === "extensions") return tools.includes(name);
  return tools.some(
    (tool) => tool.startsWith("mcp__") && propertyPath(tool.replace(MCP_TOOL_PREFIX, "mcp.$1.")) === path,
  );
}

/** For each action that this one counts as, whether the list has it. */
function equivalentsListed(tools: string[], { countsAs, provider }: CallView): boolean[] {
  return countsAs.map((name) => tools.includes(name) || tools.includes(`${provider}.${name}`));
}

function isAllowed(tools: string[], call: CallView): boolean {
  if (call.provider === "tasks" && (tools.includes("bash") || tools.includes("pi.bash"))) return true;
  const equivalents = equivalentsListed(tools, call);
  return isListed(tools, call) || (equivalents.length > 0 && equivalents.every(Boolean));
}

export function describePolicy({ readOnly, writableRoots }: WritePolicy): string {
  return readOnly ? "is read-only" : `may write only to ${writableRoots.join(", ")}`;
}

/** Whether a call starts a command that the gate will confine, or acts on such a command's task. */
function isForSandbox({ ref, provider, args }: CallView): boolean {
  return provider === "tasks" || (ref === "pi.bash" && !Object(args).unconfined);
}

function writeDenial(policy: WritePolicy, call: CallView): string | undefined {
  if (policy.shell === "sandbox" && isForSandbox(call)) return undefined;
  const { risk } = call;
  const { writes = [], unknown, changesNothing } = call.footprint;
  const forbidden = writes.find((resource) => !isWritable(policy, resource));
  if (forbidden !== undefined)
    return `this agent ${describePolicy(policy)}, and the call writes ${pathOfResource(forbidden) ?? forbidden}`;
  const areWritesKnown = risk === "read" || changesNothing || (risk === "write" && !unknown && writes.length > 0);
  if (areWritesKnown || (policy.shell === "unconfined" && risk !== "write")) return undefined;
  return `this agent ${describePolicy(policy)}, and the call could write anywhere`;
}

const isMessage = (ref: string): boolean => ref === "agents.steer" || ref === "agents.followUp";
const isLaunch = (ref: string): boolean => ref === "agents.run" || ref === "agents.spawn";

/** Any other field could give a subagent more than its definition does. */
const DELEGATED_FIELDS = ["agent", "task", "name", "schema", "queue"];

function delegationDenial({ agents }: Delegation, { ref, args }: CallView): string | undefined {
  if (ref === "agents.create") return "this agent may delegate only to its subagents";
  if (!isLaunch(ref)) return undefined;
  const names = agents.map(({ name }) => name);
  if (!names.includes(`${Object(args).agent}`))
    return `this agent may delegate only to its subagents (${names.join(", ") || "none"})`;
  const extra = Object.keys(args as object).find((field) => !DELEGATED_FIELDS.includes(field));
  return extra && `a subagent runs as it is defined, so \`${extra}\` cannot be given`;
}

export function needsConfirmation({ confirm = [] }: AgentPolicy, call: CallView): boolean {
  const { ref, args } = call;
  if (isLaunch(ref) && [DELEGATION_TOOL, `subagent.${Object(args).agent}`].some((name) => confirm.includes(name)))
    return true;
  return isListed(confirm, call) || equivalentsListed(confirm, call).includes(true);
}

/** The refs by which actors work together. Their messages are marked if they have fewer rights than the reader. */
const OPEN_TO_ACTORS = /^(?:agents\.(?:ask|tell|actors|actorStatus)|mesh\.self)$/;
/** A child may lack these, so only an actor that a root has created is given them. */
const OPEN_TO_ACTORS_OF_ROOTS = ["mesh.publish", "mesh.read"];

/** Any child may look at the directory, and write to its own root. */
function isOpenToAll({ ref, args }: CallView): boolean {
  if (isMessage(ref)) return Object(args).id === "main";
  return ["self", "main", "members", "peers", "receipt"].some((name) => ref === `agents.${name}`);
}

/** Gives the reason why an agent's policy forbids a call, if it does. */
export function policyDenial(
  { recursive, delegation, tools, writePolicy, actor, lineage }: AgentPolicy,
  call: CallView,
): string | undefined {
  if (call.provider === "tools") return undefined;
  if (actor && isMessage(call.ref)) return "an actor reaches Main only by its replies, and other actors by agents.tell";
  const requires = (call.inProgram && actor?.requires) || [];
  if (requires.length > 0 && !requires.includes(call.ref) && !requires.includes(call.path))
    return `this actor's programs may call only ${requires.join(", ")}`;
  if (call.isHelper || isOpenToAll(call) || (actor && OPEN_TO_ACTORS.test(call.ref))) return undefined;
  if (actor && lineage.length === 1 && OPEN_TO_ACTORS_OF_ROOTS.includes(call.ref)) return undefined;
  if (call.ref === "agents.define") return "a child cannot define agents, since its parent would run them";
  if (call.provider === "agents" && delegation) return delegationDenial(delegation, call);
  // An agent's children inherit its policy, so starting them gains it no rights.
  if (call.provider === "agents") return recursive ? undefined : "this agent was not started with `recursive`";
  if (tools && requires.length === 0 && !isAllowed(tools, call))
    return `it is not among this agent's tools (${tools.join(", ") || "none"})`;
  return writePolicy && writeDenial(writePolicy, call);
}
