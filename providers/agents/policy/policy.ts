// The limits on one agent. They are stored in its record as `terms`.
import type { Kernel } from "../../../guest-types/kernels.js";
import { covers, treeResource } from "../../../guest-types/resources.js";
import type { Scope } from "../../../guest-types/scope.js";
import type { AgentDependencies } from "../dependencies.js";
import type { SHELL_MODES } from "../model/request.js";
import type { ThinkingBounds } from "../model/thinking.js";

export const DELEGATION_TOOL = "agent";

export interface WritePolicy {
  readOnly: boolean;
  /** Real paths. The list is empty for a read-only agent. */
  writableRoots: string[];
  shell: (typeof SHELL_MODES)[number];
}

/** The named agents that an agent may start, and no others. */
export interface Delegation {
  agents: { name: string; description: string }[];
  /** The folder of its own definition, where those names are looked up first. */
  folder?: string;
  /** The most tools that its subagents may have. Its own definition's list is no limit, since each subagent has its own. */
  tools?: string[];
}

/** What the Fabric that created an actor or a durable child could do at that time. */
export interface Ceiling {
  owner: string;
  approvals: object;
  /** Providers and refs. */
  actions: string[];
  allowsNative: boolean;
  /** That Fabric was in a Pi session, whose other extensions may guard its calls. */
  session?: { hasHooks: boolean };
}

export interface AgentPolicy {
  /** The ids from the root's child down to this agent. */
  lineage: string[];
  depth: number;
  recursive: boolean;
  /** The language of its programs. Without it, the configured one holds. */
  kernel?: Kernel;
  tools?: string[];
  /** The tools that need confirmation for every call. */
  confirm?: string[];
  delegation?: Delegation;
  writePolicy?: WritePolicy;
  scope?: Scope;
  thinkingBounds: ThinkingBounds;
  ceiling?: Ceiling;
  /** It is an actor. With `requires`, its programs may call only those refs. */
  actor?: { requires: string[] };
}

/** A Fabric that a child's command starts continues from that child's depth. */
export function rootPolicy({ config, scope, env = process.env }: AgentDependencies): AgentPolicy {
  const depth = Math.max(0, Number.parseInt(`${env.PI_FABRIC_DEPTH}`, 10) || 0);
  return { lineage: [], depth, recursive: true, scope, thinkingBounds: config.thinking.bounds };
}

/** Its messages are marked as untrusted, since their reader may have more rights. */
export function isRestricted({ tools, writePolicy, actor }: AgentPolicy): boolean {
  return tools !== undefined || writePolicy !== undefined || Boolean(actor?.requires.length);
}

export function isWritable({ writableRoots }: WritePolicy, resource: string): boolean {
  return writableRoots.some((root) => covers(treeResource(root), resource));
}

/** The limits to which the sandbox must hold an agent's commands, whatever the approval mode. */
export function confinementOf({ writePolicy }: AgentPolicy): { writableRoots: string[] } | undefined {
  return writePolicy?.shell === "sandbox" ? { writableRoots: writePolicy.writableRoots } : undefined;
}

/** Environment variables that tell a child its policy. Nothing is enforced through them. */
export function policyVariables(
  name: string,
  { lineage, depth, writePolicy, scope, thinkingBounds }: AgentPolicy,
): Record<string, string> {
  return {
    PI_FABRIC_AGENT_NAME: name,
    PI_FABRIC_DEPTH: `${depth}`,
    PI_FABRIC_LINEAGE: JSON.stringify(lineage),
    PI_FABRIC_THINKING_BOUNDS: JSON.stringify(thinkingBounds),
    ...(writePolicy && { PI_FABRIC_WRITE_POLICY: JSON.stringify(writePolicy) }),
    ...(scope && { PI_FABRIC_SCOPE: JSON.stringify(scope) }),
  };
}
