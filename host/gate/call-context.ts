import type { CallContext } from "../../guest-types/action.js";
import { backUp } from "../journal/backups.js";
import { type Call, cancellation } from "../model/call.js";
import type { RegisteredAction } from "../registry/registered-action.js";
import type { Authorizer } from "./approval/authorizer.js";
import { searchFilter } from "./approval/search-filter.js";

const CALL = Symbol("call");

/** An own property, so that a copy of the context has it. One getter serves all, or each context would be a slow dictionary. */
const SIGNAL: PropertyDescriptor = {
  enumerable: true,
  get(this: { [CALL]: Call }): AbortSignal {
    return this[CALL].signal;
  },
};

/** What a handler gets. `callNested`, `amend` and `reauthorize` are the ways back into the gate. */
export function contextOf(
  call: Call,
  authority: Authorizer,
  callNested: CallContext["call"],
  amend: CallContext["amend"],
  reauthorize: CallContext["reauthorize"],
): CallContext {
  const { run } = call;
  const context: Omit<CallContext, "signal"> & { [CALL]: Call } = {
    cwd: run.workspace.cwd,
    agent: run.principal,
    runId: run.id,
    remembered: run.rememberedBy((call.action as RegisteredAction).provider),
    remember: (fact) => call.remember(fact),
    call: callNested,
    amend,
    reauthorize,
    widen: (outside) => call.widen(outside),
    disclose: (content, options) =>
      options?.isApproved ? void call.disclose(content) : authority.approveDisclosure(call, content),
    mayDisclose: (content) => authority.mayDisclose(content),
    searchFilter: (root) => searchFilter(authority, call, root),
    attach: (image) => call.attach(image),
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
    seen: run.reads.of(call),
    outputPath: () => run.home.outputPath(run.id),
    allowsPartial: (reason) => call.allowsPartial(reason),
    [CALL]: call,
  };
  return Object.defineProperty(context, "signal", SIGNAL) as typeof context & CallContext;
}
