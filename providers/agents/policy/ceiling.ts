// An actor or a durable child may come to run in a Fabric with more rights than its creator's. Its ceiling holds it to those.
import type { CallView } from "../../../guest-types/principal.js";
import type { AgentDependencies } from "../dependencies.js";
import type { AgentPolicy, Ceiling } from "./policy.js";

/** Of these providers a Pi session may have only some actions. */
const PARTIAL_PROVIDERS = ["pi", "extensions"];

/** The providers and refs that a Fabric has. */
export async function actionsOf(catalog: AgentDependencies["catalog"]): Promise<string[]> {
  const names = catalog.providers().map(async ({ name }) => {
    if (!PARTIAL_PROVIDERS.includes(name)) return [name];
    return (await catalog.list(name)).flatMap(({ actions }) => actions.map(({ ref }) => ref));
  });
  return (await Promise.all(names)).flat();
}

export function hasAction(actions: string[], isInSession: boolean, { ref, provider, inProgram }: CallView): boolean {
  // Outside Pi, a child may have tools that its creator knows nothing of.
  const isOwnTool = !isInSession && !inProgram && provider !== "pi";
  return isOwnTool || actions.includes(provider) || actions.includes(ref);
}

/** A child of an agent that has a ceiling has inherited that one. */
export async function withCeiling<Planned extends { terms: AgentPolicy }>(
  child: Planned,
  { home, catalog, session, approvals, config }: AgentDependencies,
): Promise<Planned> {
  child.terms.ceiling ??= {
    owner: home.owners.self(),
    approvals: structuredClone(approvals()),
    actions: await actionsOf(catalog),
    allowsNative: config.executor.runtime !== "quickjs",
    session: session && { hasHooks: await session.hasOtherExtensions() },
  };
  return child;
}

/** The creator's own Fabric needs no ceiling. */
export function ceilingIn({ ceiling }: AgentPolicy, { home }: AgentDependencies): Ceiling | undefined {
  return ceiling && ceiling.owner !== home.owners.self() ? ceiling : undefined;
}

export function ceilingDenial(policy: AgentPolicy, call: CallView, services: AgentDependencies): string | undefined {
  const { actions, session } = ceilingIn(policy, services) ?? {};
  if (!actions) return undefined;
  const { provider, inProgram } = call;
  if (session?.hasHooks && !services.session && inProgram && provider === "pi")
    return "its creator's Pi extensions could not see the call here. Use your own tools for files and commands";
  return hasAction(actions, session !== undefined, call) ? undefined : "its creator has no such action";
}
