import type { HostServices, RunHandle } from "../../guest-types/host-services.js";
import { addUsage } from "../../platform/values/usage.js";
import { isTrusted } from "../config/trust.js";
import type { Authorizer } from "../gate/approval/authorizer.js";
import { resolveScope } from "../gate/approval/scope.js";
import type { ExternalCall } from "../gate/external-call.js";
import type { Gate } from "../gate/gate.js";
import type { History } from "../journal/history.js";
import type { Run } from "../model/run.js";
import type { Registry } from "../registry/registry.js";
import { bodyOf } from "../render/text.js";
import type { Executor } from "../runs/executor.js";

interface Dependencies {
  registry: Registry;
  authorizer: Authorizer;
  gate: Gate;
  executor: Executor;
  history: History;
  inPiSession: boolean;
  tool: HostServices["tool"];
}

const handles = new WeakMap<Run, RunHandle>();

function handleOf(run: Run): RunHandle {
  const handle: RunHandle = handles.get(run) ?? {
    id: run.id,
    principal: run.principal,
    ended: run.ended,
    tokens: run.tokens,
    get hasEnded() {
      return run.ending !== undefined;
    },
    get agentBudget() {
      return run.input.agentBudget;
    },
    announce: run.listener && ((result) => run.emit({ type: "agent_result", runId: run.id, result })),
    addUsage(usage) {
      run.usage = addUsage(run.usage, usage);
    },
    countReplayed: (fact) =>
      run.replay || run.attempt
        ? run.calls.filter(({ replayed, facts }) => replayed && facts?.includes(fact)).length
        : 0,
  };
  handles.set(run, handle);
  return handle;
}

/** Describes a call of a child's own tool for the gate. */
function childCall(ref: string, args: unknown, inPiSession: boolean, signal: AbortSignal): ExternalCall {
  const call: ExternalCall = { ref, args };
  // A tool that only the child has may do anything. In a Pi session, a missing tool was switched off.
  if (!inPiSession && !ref.startsWith("pi.")) call.riskIfUnknown = ref.startsWith("mcp.") ? "network" : "execute";
  if (ref === "pi.grep" || ref === "pi.find") {
    call.findDisclosures = async (view, checks) =>
      (await import("./child-search.js")).disclosedByOwnSearch(view, checks, signal);
  }
  return call;
}

export function createHostServices(parts: Dependencies): HostServices {
  const { registry, authorizer, executor, history } = parts;
  const { home, scope, onTrouble } = history.journal;
  return {
    home,
    scope,
    catalog: registry,
    aliases: authorizer.pathAliases,
    sandbox: {
      isOn: () => registry.candidates("pi.bash").some((action) => authorizer.confines(action)),
      whyUnavailable: async () => authorizer.confiner.sandbox?.whyUnavailable(),
    },
    authorize: (by, ref, args, signal) =>
      parts.gate.authorize(childCall(ref, args, parts.inPiSession, signal), by, signal),
    async exec(input, caller, options) {
      const { runId, text, images, error, calls } = await executor.exec(input, {
        ...options,
        caller,
        textOnly: true,
      });
      const denials = calls.filter(({ outcome }) => outcome === "denied").map((call) => `${call.error?.message}`);
      return { runId, text, images, isError: error !== undefined, denials };
    },
    async call(ref, args, caller, options) {
      const outcome = await executor.call(ref, args, { ...options, caller });
      const { value, shown, text, notes, images } = outcome;
      return { value, shown, text, notes, images, isEmpty: () => bodyOf(outcome) === "" };
    },
    run(id) {
      const run = executor.active.get(id)?.run;
      return run && handleOf(run);
    },
    async lineage(runId) {
      await history.refresh();
      return history.find(runId) ? history.lineage(runId).map(({ id }) => id) : [runId];
    },
    async refreshActions(name) {
      const entry = registry.entries.find(({ provider }) => provider.name === name);
      await entry?.refresh();
      return { names: [...(entry?.byName.keys() ?? [])], error: entry?.error };
    },
    tool: parts.tool,
    resolveScope,
    isTrusted: (file, bytes) => isTrusted(home, file, bytes),
    warn: onTrouble,
  };
}
