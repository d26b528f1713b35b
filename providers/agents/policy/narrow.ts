// Derives a child's policy from its parent's and the request. The result is never wider than the parent's.
import { FabricError } from "../../../guest-types/errors.js";
import type { HostServices } from "../../../guest-types/host-services.js";
import { fileResource, pathOfResource } from "../../../guest-types/resources.js";
import { grantBeyond, type Scope } from "../../../guest-types/scope.js";
import { realPathOf } from "../../../platform/fs/paths.js";
import type { ResolvedRequest } from "../definitions/definition.js";
import type { AgentRequest } from "../model/request.js";
import { narrowBounds } from "../model/thinking.js";
import { type AgentPolicy, isWritable, type WritePolicy } from "./policy.js";

function wideningError(message: string): FabricError {
  return new FabricError("denied", `${message} A child can only have less than its parent.`);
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
  host: HostServices,
): Scope | undefined {
  if (!wanted) return outer;
  if (!outer) {
    throw new FabricError("invalid_arguments", "`scope` narrows a scope that the host has issued, and there is none.", {
      hint: "Use `tools`, `readOnly` or `writableRoots`.",
    });
  }
  const original = pathOfResource(host.aliases.original(fileResource(cwd))) as string;
  const grants = host.resolveScope(wanted, original).grants.map((grant) => ({
    ...grant,
    resource: host.aliases.original(grant.resource),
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
  host: HostServices,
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
    scope: narrowScope(outer.scope, request.scope, child.cwd, host),
    thinkingBounds: narrowBounds(outer.thinkingBounds, request.thinkingBounds),
  };
}
