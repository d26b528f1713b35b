// A run that goes to a worker takes its submitter's authority along. There a call needs that and the worker's permission.
import { FabricError } from "../../guest-types/errors.js";
import type { HostServices } from "../../guest-types/host-services.js";
import type { CallView } from "../../guest-types/principal.js";
import { coversScope, type Scope } from "../../guest-types/scope.js";
import { actionsOf, hasAction } from "../../providers/agents/policy/ceiling.js";
import type { Home } from "../config/home.js";
import { restrictionsOf } from "../config/narrowing.js";
import type { Config } from "../config/schema.js";
import type { ModeSources } from "../gate/approval/modes.js";
import { resolveScope } from "../gate/approval/scope.js";
import type { FabricOptions } from "./fabric-types.js";
import type { Authority } from "./remote/submitter.js";

const VERSION = 1;

function mayConfine({ layers, saved, allowed }: ModeSources): boolean {
  const modes = layers.flatMap(({ approvals }) => [approvals.execute, ...Object.values(approvals.refs ?? {})]);
  return [...modes, ...saved.map(({ mode }) => mode), ...allowed].includes("sandbox");
}

/** Gives a Fabric's authority, or why its calls cannot leave this process. */
export async function authorityOf(
  { submitter, adapt, shell, agents, protectedPaths = [] }: FabricOptions,
  config: Config,
  own: ModeSources,
  { home, scope, catalog }: HostServices,
): Promise<Authority | { reason: string }> {
  const session = agents?.session;
  if (await session?.hasOtherExtensions())
    return { reason: "this Pi session has other extensions, whose hooks would not see its calls" };
  // A Pi session sets `adapt` and `filterOutput` only to call other extensions' hooks, which is checked above.
  if (!session && (adapt || shell?.filterOutput))
    return { reason: `its host's \`${adapt ? "adapt" : "filterOutput"}\` would not apply to its calls` };
  const approvals = submitter?.approvals ?? own;
  const workers = submitter ? [...submitter.workers, own] : [];
  const authority: Authority = {
    ...{ version: VERSION, approvals, workers, scope, workspace: home.workspace },
    protectedPaths: [...protectedPaths, ...(submitter?.protectedPaths ?? [])],
    actions: submitter?.actions ?? (await actionsOf(catalog)),
    isInSession: submitter?.isInSession ?? session !== undefined,
    // The sandbox's paths restrict nothing where no command is confined.
    settings: {
      ...restrictionsOf(config),
      ...([approvals, ...workers].some(mayConfine) && { sandbox: config.sandbox }),
    },
  };
  return JSON.parse(JSON.stringify(authority));
}

/** The scope that holds a Fabric to its own and to its submitter's. */
export function scopeOf({ scope: given, submitter }: FabricOptions, { workspace }: Home): Scope | undefined {
  const refusal = (message: string, hint: string) => new FabricError("invalid_config", message, { hint });
  const own = given === undefined ? undefined : resolveScope(given, workspace);
  if (submitter && submitter.version !== VERSION)
    throw refusal("The run was submitted by another version of fabric-exec.", "Use the same one on the worker.");
  if (!submitter?.scope) return own;
  if (submitter.workspace !== workspace)
    throw refusal(
      `The submitter's scope is for ${submitter.workspace}, and the workspace here is ${workspace}.`,
      "Submit a scoped run only to workers that have the workspace at the same path.",
    );
  if (coversScope(own, submitter.scope)) return submitter.scope;
  if (coversScope(submitter.scope, own)) return own;
  throw refusal("Neither the submitter's scope nor the worker's lies within the other.", "Narrow one of them.");
}

export function submitterLacks({ submitter }: FabricOptions, call: CallView): boolean {
  return submitter !== undefined && !hasAction(submitter.actions, submitter.isInSession, call);
}
