// All that bounds one agent. A child's terms are made from its parent's, and can only be narrower.
import { FabricError } from "../../../guest-types/errors.js";
import { covers, fileResource, pathOfResource, treeResource } from "../../../guest-types/resources.js";
import { grantBeyond, type Scope } from "../../../guest-types/scope.js";
import type { PathAliases } from "../../../host/gate/approval/path-aliases.js";
import { resolveScope } from "../../../host/gate/approval/scope.js";
import type { AgentServices } from "../../../host/wiring/agents.js";
import { realPathOf } from "../../../platform/fs/paths.js";
import type { ResolvedRequest } from "../definitions/definition.js";
import type { AgentRequest } from "../model/request.js";
import { narrowBounds, type ThinkingBounds } from "../model/thinking.js";

export interface WritePolicy {
  readOnly: boolean;
  /** Real paths. None if it is read-only. */
  writableRoots: string[];
  shell: "deny" | "unconfined";
}

/** The named agents that an agent may start, and no others. */
export interface Delegation {
  agents: { name: string; description: string }[];
  /** The folder of its own definition, where those names are sought first. */
  folder?: string;
  /** What bounds their tools. Its own definition's list does not, since each has a list of its own. */
  tools?: string[];
}

export interface AgentPolicy {
  /** The ids from the root's child down to this agent. */
  lineage: string[];
  depth: number;
  recursive: boolean;
  tools?: string[];
  /** The tools whose every call a person must agree to. */
  confirm?: string[];
  delegation?: Delegation;
  writePolicy?: WritePolicy;
  scope?: Scope;
  thinkingBounds: ThinkingBounds;
}

function wideningError(message: string): FabricError {
  return new FabricError("denied", `${message} A child can only have less than its parent.`);
}

/** A Fabric that a child's command starts goes on counting that child's depth. */
export function rootPolicy({ config, scope, env = process.env }: AgentServices): AgentPolicy {
  const depth = Math.max(0, Number.parseInt(`${env.PI_FABRIC_DEPTH}`, 10) || 0);
  return { lineage: [], depth, recursive: true, scope, thinkingBounds: config.thinking.bounds };
}

export function isWritable({ writableRoots }: WritePolicy, resource: string): boolean {
  return writableRoots.some((root) => covers(treeResource(root), resource));
}

function narrowWrites(outer: WritePolicy | undefined, request: AgentRequest, cwd: string): WritePolicy | undefined {
  if (!request.readOnly && !request.writableRoots && !request.shell) return outer;
  const { shell = "deny" } = request;
  if (shell === "unconfined" && outer?.shell === "deny") throw wideningError("The caller may not run commands.");
  const roots = request.writableRoots?.map((root) => realPathOf(root, { cwd })) ?? outer?.writableRoots ?? [cwd];
  const writableRoots = request.readOnly ? [] : roots;
  const beyond = outer && writableRoots.find((root) => !isWritable(outer, fileResource(root)));
  if (beyond !== undefined) throw wideningError(`The caller may not write to ${beyond}.`);
  return { readOnly: writableRoots.length === 0, writableRoots, shell };
}

function narrowScope(
  outer: Scope | undefined,
  wanted: Scope | undefined,
  cwd: string,
  standIns: PathAliases,
): Scope | undefined {
  if (!wanted) return outer;
  if (!outer) {
    throw new FabricError("invalid_arguments", "`scope` narrows a scope that the host has issued, and there is none.", {
      hint: "Use `tools`, `readOnly` or `writableRoots`.",
    });
  }
  const original = pathOfResource(standIns.original(fileResource(cwd))) as string;
  const grants = resolveScope(wanted, original).grants.map((grant) => ({
    ...grant,
    resource: standIns.original(grant.resource),
  }));
  const beyond = grantBeyond(outer, { grants });
  if (beyond)
    throw wideningError(`No grant of the caller's covers ${beyond.actions.join(" and ")} on ${beyond.resource}.`);
  return { grants };
}

export function narrowPolicy(
  outer: AgentPolicy,
  { request, role }: ResolvedRequest,
  child: { id: string; cwd: string },
  standIns: PathAliases,
): AgentPolicy {
  const bound = outer.delegation ? outer.delegation.tools : outer.tools;
  const tools = request.tools?.filter((name) => bound?.includes(name) ?? true) ?? bound;
  return {
    lineage: [...outer.lineage, child.id],
    depth: outer.depth + 1,
    recursive: request.recursive ?? false,
    tools,
    confirm: [...(outer.confirm ?? []), ...(role?.confirm ?? [])],
    delegation: role?.delegation && { ...role.delegation, tools: role.ownsTools ? bound : tools },
    writePolicy: narrowWrites(outer.writePolicy, request, child.cwd),
    scope: narrowScope(outer.scope, request.scope, child.cwd, standIns),
    thinkingBounds: narrowBounds(outer.thinkingBounds, request.thinkingBounds),
  };
}

/** For the child to read. Nothing is enforced through them. */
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
