// An actor or a durable child may come to run in a Fabric with more rights than its creator's. Its ceiling holds it to those.
import type { CallView } from "../../../guest-types/principal.js";
import type { AgentDependencies } from "../dependencies.js";
import type { AgentPolicy, Ceiling } from "./policy.js";

/** Of these providers a Pi session may have only some actions. */
const PARTIAL_PROVIDERS = ["pi", "extensions"];

/** A child of an agent that has a ceiling has inherited that one. */
export async function withCeiling<Planned extends { terms: AgentPolicy }>(
  child: Planned,
  { home, catalog, session, approvals, config }: AgentDependencies,
): Promise<Planned> {
  const names = catalog.providers().map(async ({ name }) => {
    if (!PARTIAL_PROVIDERS.includes(name)) return [name];
    return (await catalog.list(name)).flatMap(({ actions }) => actions.map(({ ref }) => ref));
  });
  child.terms.ceiling ??= {
    owner: home.owners.self(),
    approvals: structuredClone(approvals()),
    actions: (await Promise.all(names)).flat(),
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
  const { ref, provider, inProgram } = call;
  if (session?.hasHooks && !services.session && inProgram && provider === "pi")
    return "its creator's Pi extensions could not see the call here. Use your own tools for files and commands";
  // Outside Pi, a child may have tools that its creator knows nothing of.
  const isOwnTool = !session && !inProgram && provider !== "pi";
  return isOwnTool || actions.includes(provider) || actions.includes(ref)
    ? undefined
    : "its creator has no such action";
}
