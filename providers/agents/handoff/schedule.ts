// A handoff's child is planned at the call, so that a bad request fails there, and started when the turn ends.
import type { BuiltInContext } from "../../../guest-types/built-in.js";
import { errorCode, errorMessage, FabricError } from "../../../guest-types/errors.js";
import { onAbort } from "../../../platform/async.js";
import { clip } from "../../../platform/values/clip.js";
import type { ChildActions } from "../lifecycle/child-actions.js";
import type { ChildRecord } from "../lifecycle/store.js";
import type { AgentSupervisor, Requester } from "../lifecycle/supervisor.js";
import { compactionInstructions } from "../model/compaction.js";
import type { AgentReport } from "../model/report.js";
import type { TurnConclusion } from "../model/runner.js";
import { invalidRequest } from "../policy/validate-request.js";
import { writeFork } from "../runners/pi/transcript.js";
import type { HandoffInput } from "./actions.js";
import { type EndedTurn, type HandoffSlot, slotOf } from "./slot.js";

const FOLLOW_UP = "pi-fabric-handoff-complete";
const CONTINUATION = "pi-fabric-handoff-continuation";

const HANDED_OVER =
  "The work in this conversation has been handed to you, and the handoff is over. Keep what is done, and do not hand it off again unless you are told to. Your last message is your report.";
const DEFAULT_TASK = "Finish the work, and verify it.";
const AFTER_SUCCESS = "Report its outcome. Do not do the work again.";
const AFTER_FAILURE = "Report that, and propose a next step. Do not take over the work unless you are asked to.";
const FINISH_YOURSELF =
  "Your handoff failed. Finish your assignment yourself, in this workspace: keep what is done, do the rest, and verify it. Do not delegate again or raise any limit.";

interface Planned {
  record: ChildRecord;
  requester: Requester;
  slot: HandoffSlot;
  /** The instructions for compacting the fork, if it is to be compacted. */
  compaction: string | undefined;
}

function slotFor({ services }: AgentSupervisor, { child, run }: Requester): HandoffSlot {
  const owner = child ? child.runner.capabilities.includes("handoff") && child : services.session;
  const slot = owner && slotOf(owner);
  const hint = "Use agents.run, and put what the child must know in `task`.";
  if (!slot) throw new FabricError("unsupported", "agents.handoff works only in a Pi conversation.", { hint });
  if (slot.backgroundRuns.has(run.id))
    throw new FabricError("unsupported", "agents.handoff cannot be used in a background program.", {
      hint: "Send the program without `background`.",
    });
  if (slot.hasHadContinuation) throw new FabricError("denied", FINISH_YOURSELF);
  if (slot.scheduled) throw invalidRequest("agents.handoff has been called in this turn already.", "Call it once.");
  return slot;
}

function continuation(slot: HandoffSlot): TurnConclusion {
  slot.hasHadContinuation = true;
  return { message: { customType: CONTINUATION, content: FINISH_YOURSELF } };
}

async function runChild(supervisor: AgentSupervisor, planned: Planned, turn: EndedTurn): Promise<AgentReport> {
  const { record, requester, compaction } = planned;
  const { report } = record;
  await writeFork(supervisor.store.pathOf(report.id), report.cwd, await turn.branch());
  turn.signal.throwIfAborted();
  const child = supervisor.start(record, { child: requester.child, runs: requester.runs });
  slotOf(child).isExecutor = true;
  child.messages.initialCompaction = compaction;
  child.watchers.add(() => turn.onProgress?.(report));
  turn.onProgress?.(report);
  const stopListening = onAbort(turn.signal, () => child.end("stopped", "The handoff was cancelled."));
  await child.finished;
  stopListening();
  return report;
}

async function carryOut(supervisor: AgentSupervisor, planned: Planned, turn: EndedTurn): Promise<TurnConclusion> {
  const { record, requester, slot } = planned;
  const { id } = record.report;
  const discard = () => supervisor.store.remove(id).catch(supervisor.services.warn);
  if ((await requester.run.ended).status !== "completed" || turn.signal.aborted) {
    await discard();
    const content = "Nothing was handed off, since the program did not complete or was cancelled.";
    return { message: { customType: FOLLOW_UP, content } };
  }
  const report = await runChild(supervisor, planned, turn).catch(async (error): Promise<AgentReport> => {
    await discard();
    return { ...record.report, status: turn.signal.aborted ? "stopped" : "failed", error: errorMessage(error) };
  });
  const { status, error, name, model, usage, denied, value } = report;
  const maxChars = supervisor.services.config.executor.maxOutputChars;
  const completed = status === "completed";
  const result = {
    handedOff: supervisor.children.has(id),
    completed,
    status,
    agent: { id, name, model, usage, denied },
    implementation:
      value !== undefined && report.text.length <= maxChars ? value : clip(report.text, maxChars).toWellFormed(),
    error,
  };
  if (turn.signal.aborted) return { result };
  if (status === "failed" && slot.isExecutor) return { result, ...continuation(slot) };
  const next = completed ? (turn.afterSuccess ?? AFTER_SUCCESS) : AFTER_FAILURE;
  return {
    result,
    message: { customType: FOLLOW_UP, content: `The agent that took over ended as ${status}. ${next}` },
  };
}

export async function scheduleHandoff(
  { supervisor, launcher }: ChildActions,
  { when, compact, task = DEFAULT_TASK, name = "handoff", ...fields }: HandoffInput,
  context: BuiltInContext,
): Promise<void> {
  const requester = supervisor.requesterOf(context.runId);
  const slot = slotFor(supervisor, requester);
  if (when !== undefined) throw invalidRequest("`when` must be a function.", "Write when: ({ count }) => count() > 0.");
  const compaction = compact ? compactionInstructions(compact === true ? {} : compact) : undefined;
  const request = { ...fields, name, task: `${HANDED_OVER}\n\n${task}`, runner: "pi", seed: "branch" } as const;
  const { runId } = context;
  // The slot is taken before the planning, so that a second call at the same time is refused.
  const placeholder = { runId, carryOut: async () => ({}) };
  slot.scheduled = placeholder;
  try {
    const record = await launcher.plan(request, context, requester);
    if (context.signal.aborted) await supervisor.store.remove(record.report.id);
    context.signal.throwIfAborted();
    slot.scheduled = { runId, carryOut: (turn) => carryOut(supervisor, { record, requester, slot, compaction }, turn) };
  } catch (error) {
    // An executor that has reached a limit could otherwise end with only a report of that.
    const mustContinue = slot.isExecutor && errorCode(error) === "limit_exceeded";
    if (slot.scheduled === placeholder)
      slot.scheduled = mustContinue ? { runId, carryOut: async () => continuation(slot) } : undefined;
    throw error;
  }
}
