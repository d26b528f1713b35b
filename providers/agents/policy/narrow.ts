// Derives a child's policy from its parent's and the request. The result is never wider than the parent's.
import { FabricError } from "../../../guest-types/errors.js";
import type { HostServices } from "../../../guest-types/host-services.js";
import { fileResource, pathOfResource } from "../../../guest-types/resources.js";
import { grantBeyond, type Scope } from "../../../guest-types/scope.js";
import { realPathOf } from "../../../platform/fs/paths.js";
import type { ResolvedRequest } from "../definitions/definition.js";
import { type AgentRequest, chosenKernel, SHELL_MODES } from "../model/request.js";
import { narrowBounds } from "../model/thinking.js";
import { type AgentPolicy, isWritable, type WritePolicy } from "./policy.js";

function wideningError(message: string): FabricError {
  return new FabricError("denied", `${message} A child can only have less than its parent.`);
}

function narrowWrites(parent: WritePolicy | undefined, request: AgentRequest, cwd: string): WritePolicy | undefined {
  if (!request.readOnly && !request.writableRoots && !request.shell) return parent;
  const { shell = "deny" } = request;
  if (parent && SHELL_MODES.indexOf(shell) > SHELL_MODES.indexOf(parent.shell))
    throw wideningError(`The caller may not run commands${parent.shell === "deny" ? "" : " outside the sandbox"}.`);
  const roots = request.writableRoots?.map((root) => realPathOf(root, { cwd })) ?? parent?.writableRoots ?? [cwd];
  const writableRoots = request.readOnly ? [] : roots;
  const excess = parent && writableRoots.find((root) => !isWritable(parent, fileResource(root)));
  if (excess !== undefined) throw wideningError(`The caller may not write to ${excess}.`);
  return { readOnly: writableRoots.length === 0, writableRoots, shell };
}

function narrowScope(
  parent: Scope | undefined,
  requested: Scope | undefined,
  cwd: string,
  host: HostServices,
): Scope | undefined {
  if (!requested) return parent;
  if (!parent) {
    throw new FabricError("invalid_arguments", "`scope` narrows a scope that the host has issued, and there is none.", {
      hint: "Use `tools`, `readOnly` or `writableRoots`.",
    });
  }
  const originalCwd = pathOfResource(host.aliases.original(fileResource(cwd))) as string;
  const grants = host.resolveScope(requested, originalCwd).grants.map((grant) => ({
    ...grant,
    resource: host.aliases.original(grant.resource),
  }));
  const excess = grantBeyond(parent, { grants });
  if (excess)
    throw wideningError(`No grant of the caller's covers ${excess.actions.join(" and ")} on ${excess.resource}.`);
  return { grants };
}

export function narrowPolicy(
  parent: AgentPolicy,
  { request, extras }: ResolvedRequest,
  child: { id: string; cwd: string },
  host: HostServices,
): AgentPolicy {
  const allowedTools = parent.delegation ? parent.delegation.tools : parent.tools;
  const tools = request.tools?.filter((name) => allowedTools?.includes(name) ?? true) ?? allowedTools;
  return {
    lineage: [...parent.lineage, child.id],
    depth: parent.depth + 1,
    recursive: request.recursive ?? false,
    kernel: chosenKernel(request) ?? parent.kernel,
    tools,
    confirm: [...(parent.confirm ?? []), ...(extras?.confirm ?? [])],
    delegation: extras?.delegation && { ...extras.delegation, tools: extras.ownsTools ? allowedTools : tools },
    writePolicy: narrowWrites(parent.writePolicy, request, child.cwd),
    scope: narrowScope(parent.scope, request.scope, child.cwd, host),
    thinkingBounds: narrowBounds(parent.thinkingBounds, request.thinkingBounds),
    ceiling: parent.ceiling,
  };
}
