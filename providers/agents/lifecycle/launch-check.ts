// Plans a launch of each definition without starting it, to report whatever would stop one.
import type { BuiltInContext } from "../../../guest-types/built-in.js";
import { errorMessage } from "../../../guest-types/errors.js";
import { yieldIfBusy } from "../../../platform/scheduler/time-slices.js";
import { planChain, stepsOf } from "../composition/chain-plan.js";
import type { DefinitionStore } from "../definitions/definition-store.js";
import { requireDefinition } from "../definitions/look-up.js";
import { requireTrust, resolveRequest } from "../definitions/resolve-request.js";
import type { DefinitionInfo } from "../model/definitions.js";
import type { AgentRequest } from "../model/request.js";
import type { SharedResources } from "./interfaces.js";
import { planChild } from "./plan.js";

/** Adds to each listed definition the error or the warnings that its launch by the root would give. */
export async function checkLaunches(
  listed: DefinitionInfo[],
  definitions: DefinitionStore,
  { services, runners, store }: SharedResources,
  context: BuiltInContext,
): Promise<DefinitionInfo[]> {
  const all = await definitions.all();
  const scanned = { all: async () => all, files: definitions.files };

  async function tryRequest(fields: Partial<AgentRequest>): Promise<string[]> {
    await yieldIfBusy();
    const given = { ...fields, task: "none" };
    const resolved =
      given.agent === undefined ? { request: given } : await resolveRequest(given, undefined, scanned, services);
    // Whether there is a conversation to copy depends on the caller, not on the definition.
    const request = { ...resolved.request, seed: undefined, seedMessages: undefined };
    const { record } = await planChild({ services, runners, store, ...resolved, request, parent: undefined }, context);
    return record.report.warnings ?? [];
  }

  async function launchWarnings({ name, kind }: DefinitionInfo): Promise<string[]> {
    const definition = requireDefinition(all, name, kind);
    if (!definition.chain) return tryRequest({ agent: name });
    requireTrust(definition);
    // An earlier step may make a later one's folder.
    for (const { request } of stepsOf(
      planChain({ ...definition.chain, input: "" }, (_, problem) => new Error(problem)),
    ))
      await tryRequest({ ...request, cwd: undefined });
    return [];
  }

  const checked: DefinitionInfo[] = [];
  for (const info of listed) {
    context.signal.throwIfAborted();
    try {
      const warnings = info.error === undefined ? await launchWarnings(info) : [];
      checked.push({ ...info, warnings: [...info.warnings, ...warnings] });
    } catch (cause) {
      checked.push({ ...info, error: `${info.path ?? info.name}: it cannot be launched: ${errorMessage(cause)}` });
    }
  }
  return checked;
}
