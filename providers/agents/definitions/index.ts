// The actions on named agents. Only their schemas load at start; each handler loads its module on first use.
import { Type } from "@sinclair/typebox";
import type { Actions } from "../../../guest-types/action.js";
import { defineBuiltInAction } from "../../../guest-types/built-in.js";
import { Fields, Flag } from "../../../guest-types/fields.js";
import { onFirstUse } from "../../../platform/async.js";
import { oneLine } from "../../../platform/values/clip.js";
import { counted } from "../../../platform/values/nearest-name.js";
import { compositionActions, type PolicyLookup } from "../composition/index.js";
import type { AgentDependencies } from "../dependencies.js";
import type { SharedResources } from "../lifecycle/interfaces.js";
import { DefineInput, DefinitionInfo } from "../model/definitions.js";
import { type AgentRequest, Text } from "../model/request.js";
import type { AgentPolicy } from "../policy/policy.js";
import type { ResolvedRequest } from "./definition.js";
import { writesDefinition } from "./folders.js";

export interface NamedAgents {
  /** `define`, `definitions`, `parallel`, `chain` and `runChain` of the provider `agents`. */
  actions: Actions;
  /** The actions of the provider `subagent`. */
  subagents(): Promise<Actions>;
  /** Fills a request in from the definition that it names. The root has no `parent` policy. */
  resolve(request: AgentRequest, parent: AgentPolicy | undefined): Promise<ResolvedRequest>;
}

/** All descriptions in a listing filters this budget, since some have pages of examples. */
const DESCRIPTIONS_CHARS = 4000;

function definitionsView(definitions: DefinitionInfo[]): string {
  const charsEach = Math.min(300, Math.max(60, Math.floor(DESCRIPTIONS_CHARS / definitions.length)));
  const lines = definitions.map(({ name, kind, scope, description, path, error, warnings }) => {
    const labels: string[] = [scope];
    if (kind === "chain") labels.push(kind);
    if (warnings.length > 0) labels.push(counted(warnings.length, "warning"));
    const summary =
      error === undefined ? oneLine(description, charsEach) : `cannot be used: ${oneLine(error, 300)} (${path})`;
    return `${name} (${labels.join(", ")}): ${summary}`;
  });
  return [...lines, "[agents.definitions(name) gives one in full.]"].join("\n");
}

export function createNamedAgents(
  services: AgentDependencies,
  policyOf: PolicyLookup,
  shared: () => Promise<SharedResources>,
): NamedAgents {
  const store = onFirstUse(async () => new (await import("./definition-store.js")).DefinitionStore(services));
  const definer = onFirstUse(async () => new (await import("./define.js")).Definer(await store(), services));
  const subagents = onFirstUse(async () => (await import("./subagent-actions.js")).subagentLister());
  const listing = onFirstUse(() => import("./listing.js"));
  const resolver = onFirstUse(() => import("./resolve-request.js"));
  const allDefinitions = async () => (await store()).all();

  const define = defineBuiltInAction({
    description: "Create a named agent, or change the given fields of one.",
    risk: "write",
    positional: ["name"],
    input: DefineInput,
    output: DefinitionInfo,
    undoable: true,
    transient: ({ scope = "session" }) => scope === "session",
    footprint: ({ scope = "session", name }) => (scope === "session" ? {} : writesDefinition(services, scope, name)),
    preview: async (args) => (await definer()).preview(args),
    async run(args, context) {
      const info = await (await definer()).define(args, context);
      // A call by ref refreshes a provider only if it finds no action, so it would miss a changed one.
      await services.refreshActions("subagent");
      return info;
    },
  });
  const definitions = defineBuiltInAction({
    description: "List the named agents and saved chains. A broken file has `error`.",
    risk: "read",
    positional: ["name"],
    input: Fields({
      name: Text("Only this one, with its system prompt."),
      check: Flag("Whatever would stop a launch is an `error` too."),
    }),
    output: Type.Array(DefinitionInfo),
    view: (found: DefinitionInfo[], { name }) =>
      name === undefined && found.length > 0 ? definitionsView(found) : found,
    footprint: () => ({}),
    async run({ name, check }, context) {
      const listed = (await listing()).listDefinitions(await allDefinitions(), name);
      if (!check) return listed;
      return (await import("../lifecycle/launch-check.js")).checkLaunches(
        listed,
        await store(),
        await shared(),
        context,
      );
    },
  });
  return {
    actions: { ...compositionActions(allDefinitions, policyOf), define, definitions },
    subagents: async () => (await subagents())(await allDefinitions()),
    resolve: async (request, parent) => (await resolver()).resolveRequest(request, parent, await store(), services),
  };
}
