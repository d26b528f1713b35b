// A call that starts a detached child succeeds before the child has done anything. So whether a resumed run replays that
// call depends on how the child ended, and the child's changes count only from when the program observes the child.
import type { HomePaths } from "../../guest-types/host-services.js";
import type { ResumedCall, ResumeRules, Verdict } from "../../guest-types/resume-rules.js";
import { listNames } from "../../platform/values/nearest-name.js";
import { LAUNCHED } from "./lifecycle/launch-budget.js";
import { type ChildRecord, isAttachable, Store } from "./lifecycle/store.js";
import { type AgentReport, hasEnded } from "./model/report.js";

const NAMED_CHILDREN = 10;
/** Recorded arguments may be cut short, so they cannot be parsed as JSON. */
const RECORDED_ID = /"id":"([\w .-]+)"/;

const idOf = (value: unknown): string | undefined => Object(value).id;
const subjectOf = ({ args }: ResumedCall): string | undefined =>
  typeof args === "string" ? RECORDED_ID.exec(args)?.[1] : idOf(args);
const reportOf = ({ result }: ResumedCall): AgentReport => Object(result?.value);
const showsCompletion = (call: ResumedCall): boolean => reportOf(call).status === "completed";
const isLaunch = ({ facts }: ResumedCall): boolean => facts?.includes(LAUNCHED) ?? false;

/** An interruption with a message lets the child go on. */
function stopsChild({ ref, args }: ResumedCall): boolean {
  return ref === "agents.stop" || (ref === "agents.interrupt" && !`${args}`.includes('"message":'));
}

/** `later` are the calls that have reported on the child since `launch`. */
function launchState(launch: ResumedCall, later: ResumedCall[], record?: ChildRecord): "valid" | "failed" | "unknown" {
  if (later.some(showsCompletion) || (record && isAttachable(record))) return "valid";
  const report = record?.report ?? later.map(reportOf).findLast(hasEnded);
  if (report && (!hasEnded(report) || report.status === "completed")) return "valid";
  if (report?.status === "stopped" && later.some(stopsChild)) return "valid";
  // The follow-up may still be queued, and repeating the call would queue it twice.
  if (launch.ref === "agents.followUp" && record?.unsent.length !== 0) return "valid";
  return !report || report.outcome === "indeterminate" ? "unknown" : "failed";
}

/** For each child that was launched, the calls that returned its report. */
function callsByChild(calls: ResumedCall[]): Map<string, ResumedCall[]> {
  const byChild = new Map<string, ResumedCall[]>();
  for (const call of calls) {
    const { id } = reportOf(call);
    if (id && call.outcome === "succeeded" && isLaunch(call)) byChild.set(id, []);
  }
  for (const call of calls) byChild.get(reportOf(call).id)?.push(call);
  return byChild;
}

/** The calls on each actor that the program created and ended, as in a `finally`, without having had its work from it. */
function callsOnUnfinishedActors(calls: ResumedCall[]): ResumedCall[] {
  const lives: ResumedCall[][] = [];
  const byIdOrName = new Map<unknown, ResumedCall[]>();
  for (const call of calls) {
    if (call.ref === "agents.create" && call.outcome === "succeeded") {
      const life = [call];
      lives.push(life);
      byIdOrName.set(reportOf(call).id, life).set(reportOf(call).name, life);
    } else if (subjectOf(call)) byIdOrName.get(subjectOf(call))?.push(call);
  }
  const isUnfinished = (life: ResumedCall[]): boolean =>
    life.some(({ ref }) => ref === "agents.remove" || ref === "agents.stop") &&
    life.findLast(({ ref }) => ref === "agents.ask" || ref === "agents.tell")?.outcome !== "succeeded";
  return lives.filter(isUnfinished).flat();
}

/** Finds the launches that must not be replayed, and the failures that must. */
async function review(calls: ResumedCall[], store: Store): ReturnType<ResumeRules["review"]> {
  const verdicts = new Map<ResumedCall, Verdict>();
  const addVerdict = (call: ResumedCall, verdict: Verdict) => verdicts.set(call, { ...verdicts.get(call), ...verdict });
  for (const call of callsOnUnfinishedActors(calls)) addVerdict(call, { stale: true });
  const gone: string[] = [];
  const unknown: ResumedCall[] = [];
  for (const [id, childCalls] of callsByChild(calls)) {
    const record = await store.read(id).catch(() => undefined);
    if (!record) gone.push(id);
    const completedAt = childCalls.findLastIndex(showsCompletion);
    for (const [at, call] of childCalls.entries()) {
      const isRun = call.ref === "agents.run";
      // The program has since recovered from that failure, or removed the child that a wait would ask for.
      const isSettled = at < completedAt || (!record && !isRun);
      if (call.outcome === "failed" && isSettled) addVerdict(call, { outcome: "succeeded" });
      if (isRun || !isLaunch(call) || showsCompletion(call)) continue;
      addVerdict(call, { isDeferred: true });
      const state = launchState(call, childCalls.slice(at + 1), record);
      if (state === "failed") addVerdict(call, { stale: true });
      if (state === "unknown") unknown.push(call);
    }
  }
  // Launches of unknown outcome are reported together, so one decision to retry covers them all.
  const retried = unknown.some((call) => call.retried);
  for (const call of unknown) addVerdict(call, { outcome: "indeterminate", retried });
  if (retried || unknown.length === 0) return { verdicts, gone, notes: [] };
  const names = unknown.map(reportOf).map(({ id, name }) => `${id} (${name})`);
  const note = `How far these children got is unknown: ${listNames(names, NAMED_CHILDREN)}. agents.followUp lets one go on.`;
  return { verdicts, gone, notes: [note] };
}

export function childResumeRules(home: HomePaths): ResumeRules {
  const store = new Store(home);
  return {
    subject: subjectOf,
    review: (calls) => review(calls, store),
    started: (value) => idOf(value) ?? "",
    observes: ({ args, result }) => [args, result?.value].flat().map((part) => idOf(part) ?? ""),
  };
}
