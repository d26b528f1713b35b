import type { BuiltInContext } from "../../guest-types/built-in.js";
import type { CommandSandbox } from "../../guest-types/commands.js";
import { cancellation } from "../../guest-types/errors.js";
import type { Coordination } from "../../guest-types/mesh/directory.js";
import { backUp } from "../journal/backups.js";
import type { Call } from "../model/call.js";
import type { Run } from "../model/run.js";
import type { RegisteredAction } from "../registry/registered-action.js";
import type { Authorizer } from "./approval/authorizer.js";
import { searchFilter } from "./approval/search-filter.js";
import { showOutput } from "./live-output.js";

const CALL = Symbol("call");

/** `signal` is an own property, so that it survives a spread. A getter per context would put each into V8's slow dictionary mode. */
const SIGNAL: PropertyDescriptor = {
  enumerable: true,
  get(this: { [CALL]: Call }): AbortSignal {
    return this[CALL].signal;
  },
};

export function callOf(context: BuiltInContext): Call<Run> {
  return (context as BuiltInContext & { [CALL]: Call<Run> })[CALL];
}

/** Builds the context that a handler gets. */
export function contextOf(
  call: Call<Run>,
  authorizer: Authorizer,
  coordination: Coordination,
  gate: Pick<BuiltInContext, "call" | "amend" | "reauthorize">,
): BuiltInContext {
  const { run, confinement } = call;
  const { sandbox } = authorizer.confiner;
  const isShell = call.action?.definition.isConfinable !== undefined;
  if (!confinement && (isShell || call.footprint.writes?.length)) call.onEnd(sandbox?.permit(call.footprint));
  const { provider } = call.action as RegisteredAction;
  const context: Omit<BuiltInContext, "signal"> & { [CALL]: Call } = {
    cwd: run.workspace.cwd,
    kernel: run.kernel,
    agent: run.principal,
    runId: run.id,
    waitedMs: call.waitedMs,
    remembered: run.rememberedBy(provider),
    remember: (fact) => run.remember(call, fact),
    call: gate.call,
    amend: gate.amend,
    reauthorize: gate.reauthorize,
    widen: (outside) => call.widen(outside),
    disclose: (content, options) =>
      options?.isApproved ? void call.disclose(content) : authorizer.approveDisclosure(call, content),
    mayDisclose: (content) => authorizer.mayDisclose(call, content),
    searchFilter: (root) => searchFilter(authorizer, call, root),
    attach: (image) => run.attach(call, image),
    progress: (message, options) => {
      if (options?.renewsDeadline) run.deadline?.renew();
      if (run.listener) run.emit({ type: "call_progress", runId: run.id, call: call.record, message });
    },
    extendDeadline: (options) => call.onEnd(run.deadline?.hold(options?.pastMaximum ?? false)),
    whileLocked: (paths, work) => run.home.locks.whileLocked(paths, call.signal, work),
    beforeChange: (change, result) => {
      if (call.aborted) return Promise.reject(cancellation());
      call.change = { result, isMade: change.isMade };
      return run.recorder.beforeChange(call, change, result);
    },
    backUp: (overwrite) => backUp(run.home, overwrite),
    seen: run.reads.seenBy(call),
    outputPath: () => run.home.outputPath(run.id),
    confine:
      confinement &&
      ((launch) =>
        (sandbox as CommandSandbox).confine(launch, { ...confinement, claimed: coordination.claimedAgainst(context) })),
    readsProperty: (name) => !call.isOnlyReturned && (call.program?.readsProperty(name) ?? false),
    showOutput: (tail) => showOutput(call, tail),
    allowsPartial: (reason) => run.allowsPartial(call, reason),
    participants: { register: (work) => coordination.register(work, provider.name, context) },
    [CALL]: call,
  };
  return Object.defineProperty(context, "signal", SIGNAL) as typeof context & BuiltInContext;
}
