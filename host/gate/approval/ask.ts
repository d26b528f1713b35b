import { cancellation, errorMessage } from "../../../guest-types/errors.js";
import { pathOfResource } from "../../../guest-types/resources.js";
import { type ApprovalAnswer, type ApprovalRequest, CannotAsk } from "../../model/approval.js";
import type { Call } from "../../model/call.js";
import type { Offer } from "./choices.js";
import { Denial, nobodyToAsk, type RequiredApprovals, VIEW_CLOSED } from "./denial.js";
import type { SharedApprover } from "./live-view/shared-approver.js";

/** Gives the diff of a call's change, and records the content that it was made against. */
async function diffOf({ action, actionArgs, footprint, run }: Call): Promise<string | undefined> {
  if (!action?.definition.preview) return undefined;
  const noteShown = async (paths: readonly string[]): Promise<void> => run.reads?.noteShown(paths);
  const files = (footprint.writes ?? []).flatMap((resource) => pathOfResource(resource) ?? []);
  if (files.length > 0) await noteShown(files);
  return action.definition.preview(actionArgs, { ...run.workspace, noteShown });
}

async function requestFor(call: Call, required: RequiredApprovals, offers: Offer[]): Promise<ApprovalRequest> {
  const { ref, risk, footprint, run } = call;
  const { reads = [], writes = [], unknown } = footprint;
  const args = call.amendedArgs ?? call.args;
  // A change whose diff fails is still put to the approver: an earlier call may yet make it possible.
  const diff = await diffOf(call).catch(() => undefined);
  const results = [...new Set(required.results.map((result) => result.ref))];
  return {
    ref,
    args,
    risk,
    resources: [...new Set([...reads, ...writes, ...(unknown ? ["*"] : [])])],
    footprint,
    outside: [...new Set(required.outside.map(({ resource }) => resource))],
    ...(results.length > 0 && { results }),
    ...(required.unconfined && { unconfined: required.unconfined }),
    ...(required.mayBeDenied && { mayBeDeniedBy: required.key }),
    ...(call.confinement && { confined: true }),
    ...(diff !== undefined && { diff }),
    choices: offers.map(({ rules, ...choice }) => choice),
    runId: run.principal?.runId ?? run.id,
    ...(run.principal && { agent: { id: run.principal.id, name: run.principal.name } }),
  };
}

/** Puts one question to the approver. Any answer that is not an approval counts as a denial. */
export async function ask(
  approver: SharedApprover,
  call: Call,
  required: RequiredApprovals,
  offers: Offer[],
): Promise<ApprovalAnswer> {
  const { signal } = call;
  const request = await requestFor(call, required, offers);
  signal.throwIfAborted();
  const answer = await new Promise((resolve, reject) => {
    signal.addEventListener("abort", () => reject(cancellation()));
    approver.ask(request, signal).then(resolve, (error) => {
      const hint = error instanceof CannotAsk && approver.hasReliedOnView ? VIEW_CLOSED : undefined;
      reject(new Denial(call, `asking failed: ${errorMessage(error)}`, hint));
    });
  });
  if (answer === "nobody") throw nobodyToAsk(call, required, approver.hasReliedOnView);
  if (answer === "once" || answer === "session") return answer;
  return offers.find((offer) => offer.answer === answer)?.answer ?? "deny";
}
