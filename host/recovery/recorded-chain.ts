// A chain is a run and the runs that resumed it. This merges their calls into one record for each replay key.

import { FabricError } from "../../guest-types/errors.js";
import { hasEffect, touchesAnything } from "../../guest-types/resources.js";
import { grantBeyond } from "../../guest-types/scope.js";
import { each, type Steps } from "../../platform/scheduler/steps.js";
import type { History } from "../journal/history.js";
import { isAnnounced, type StoredCall, type StoredRun, type StoredStart } from "../journal/records.js";
import { hadCheckout } from "../journal/remote/copied-run.js";
import { upgradeVersion2Result } from "../journal/stored-call.js";
import type { Call } from "../model/call.js";
import { FootprintIndex } from "../model/footprint-index.js";
import type { CallOutcome } from "../model/outcome.js";
import { diskMatches } from "./disk-state.js";
import { type ExpectedVersion, ExpectedVersions } from "./expected-versions.js";
import { clearLeftovers } from "./leftovers.js";
import { type PathChange, pathChangesOf } from "./path-changes.js";
import { providerOf, type Subjects } from "./subjects.js";

export interface ChainCall extends StoredCall {
  /** The call's position among all calls of the chain. */
  order: number;
  madeIn: StoredRun;
  /** It was still open when its run ended or was killed, so `outcome` is inferred. */
  isCutOff: boolean;
  /** The calls nested in this one, at any depth. Its result may include theirs. */
  nested: StoredCall[];
  /** No other call was in flight when this one began, so its order was chosen by the program and not by chance. */
  startedAlone: boolean;
  /** The call changed something, or may have. */
  changed: boolean;
  /** The call only read, through nested calls. Those are replayed instead, so that each is authorized again. */
  isReadWrapper: boolean;
  /** The run being resumed reported the call as indeterminate. Resuming that run is the decision to retry it. */
  retried?: boolean;
  /** A later run of the chain changed what the call touches, and did not reach the call. */
  stale?: boolean;
  /** For a read of a file, the version that the file should have now. */
  expected?: ExpectedVersion;
}

export interface RecordedChain {
  /** The latest run of the chain. */
  last: StoredRun;
  start: StoredStart;
  clock: number[];
  /** The record for each replay key. */
  calls: Map<string, ChainCall>;
  /** The records without arguments, which have no replay key. */
  unkeyed: (StoredCall & Pick<ChainCall, "isCutOff">)[];
  /** The effects among `calls` that were started. */
  effects: FootprintIndex<ChainCall>;
}

/** Gives each call its replay key: its parent's key, its ref, its arguments, and its number among identical calls. */
export class ReplayKeys {
  readonly #counts = new Map<string, number>();
  readonly #byIndex = new Map<number, string>();

  next(call: { index: number; ref: string; parent?: number } & Pick<StoredCall, "args" | "digest">): string {
    const kind = `${this.#byIndex.get(call.parent ?? -1) ?? ""} ${call.ref} ${call.digest ?? call.args}`;
    const occurrence = (this.#counts.get(kind) ?? 0) + 1;
    this.#counts.set(kind, occurrence);
    this.#byIndex.set(call.index, `${kind} ${occurrence}`);
    return `${kind} ${occurrence}`;
  }
}

/**
 * A call that names no resource, such as a listing, can still see what its provider's other calls have done.
 * A call that names a subject depends only on the other calls to that subject.
 */
export class ChangedProviders {
  readonly #names = new Set<string>();
  readonly #bySubject = new Map<string, (Call | ChainCall)[]>();

  constructor(private readonly subjects: Subjects) {}

  add(call: Call | ChainCall): void {
    this.#names.add(providerOf(call.ref));
    const subject = this.subjects.of(call);
    if (!subject) return;
    if (!this.#bySubject.has(subject)) this.#bySubject.set(subject, []);
    this.#bySubject.get(subject)?.push(call);
  }

  affect(call: Call | ChainCall): boolean {
    const subject = this.subjects.of(call);
    if (subject)
      return (this.#bySubject.get(subject) ?? []).some(({ outcome }) => outcome !== "failed" && outcome !== "denied");
    // A request may see any effect, as when a server reloads an edited file.
    if (call.footprint.changesNothing) return this.#names.size > 0;
    return !hasEffect(call) && !touchesAnything(call.footprint) && this.#names.has(providerOf(call.ref));
  }
}

function refusal(message: string, hint = "Run the program without `resume`."): FabricError {
  return new FabricError("resume_failed", message, { hint });
}

/** Resuming a run exposes its code, payloads and results, so its scope must lie within the current one. */
function isBeyondScope(history: History, id: string): boolean {
  const { scope } = history.journal;
  const recordedScope = scope && history.entry(id, "start")?.scope;
  return scope !== undefined && (!recordedScope || grantBeyond(scope, recordedScope) !== undefined);
}

/** Returns the whole chain, oldest first, so that resuming any of its runs repeats nothing that a later one did. */
function chainOf(history: History, id: string): StoredRun[] {
  const chain = history.chain(id);
  if (chain[0]?.resumes) throw refusal(`Run ${id} goes on from ${chain[0].resumes}, which is no longer kept.`);
  for (const { id: runId, status, undone, workspace } of chain) {
    if (workspace !== history.journal.home.workspace)
      throw refusal(`Run ${runId} belongs to another workspace.`, "Resume it from there.");
    if (hadCheckout(history.journal, runId)) throw refusal(`Run ${runId} had a checkout, which is gone.`);
    if (isBeyondScope(history, runId)) throw refusal(`Run ${runId} had more than this scope grants.`);
    if (undone) throw refusal(`Run ${runId} was undone, so it cannot be resumed.`);
    if (status === "running") throw refusal(`Run ${runId} is still running.`, "Wait for it, or stop it first.");
    if (status === "rejected" && chain.length === 1)
      throw refusal(`Run ${runId} was refused, so nothing of it ran.`, "Resume the run before it, if there was one.");
  }
  return chain;
}

function isOpenOrCancelled({ outcome }: StoredCall): boolean {
  return outcome === "running" || outcome === "cancelled";
}

/** Decides how a call ended. For an interrupted undoable call, the state of its files decides. */
function* outcomeOf(call: StoredCall, changes: readonly PathChange[] | undefined): Steps<CallOutcome> {
  // A handler reports this itself when it cannot know its effect, as when a server crashed.
  if (call.started && call.error?.code === "indeterminate") return "indeterminate";
  if (!isOpenOrCancelled(call)) return call.outcome;
  if (!call.started || !hasEffect(call)) return "cancelled";
  if (!call.undoable) return "indeterminate";
  if (!changes || (yield* diskMatches(changes, "before"))) return "cancelled";
  return (yield* diskMatches(changes, "after")) ? "succeeded" : "indeterminate";
}

interface LoadedCall {
  key: string;
  call: ChainCall;
  /** The change that the call announced, path by path. */
  paths?: PathChange[];
}

function* loadCalls(history: History, run: StoredRun, records: StoredCall[], firstOrder: number): Steps<LoadedCall[]> {
  const stored = records.filter(({ args }) => args !== undefined);
  const announced = yield* history.announced(run.id);
  const unmade = history.unmade(run.id);
  const made = announced.filter(isAnnounced).filter(({ call }) => !unmade.has(call));
  const changes = new Map(made.map((change) => [change.call, change]));
  yield* clearLeftovers(history.journal.home.owners, run, announced);
  const keys = new ReplayKeys();
  const nested = stored.filter(({ parent }) => parent !== undefined);
  const parentsOfEffects = new Set(nested.filter(hasEffect).map(({ parent }) => parent));
  const found: LoadedCall[] = [];
  const descendants = new Map<number | undefined, StoredCall[]>();
  for (const call of nested.toReversed()) {
    const siblings = descendants.get(call.parent) ?? [];
    for (const one of [call, ...(descendants.get(call.index) ?? [])]) siblings.push(one);
    descendants.set(call.parent, siblings);
  }
  let busyUntilMs = 0;
  for (const entry of stored) {
    const call = upgradeVersion2Result(yield* history.whole(run.id, entry));
    const change = changes.get(call.index);
    const startedAlone = call.startMs >= busyUntilMs;
    busyUntilMs =
      call.outcome === "running" ? Number.POSITIVE_INFINITY : Math.max(busyUntilMs, call.startMs + call.durationMs);
    const paths = change && [...pathChangesOf(history, run.id, change)];
    const outcome = yield* outcomeOf(call, paths);
    const result = call.result ?? (change && { value: change.result });
    const changed = call.started && (call.undoable ? change !== undefined : hasEffect(call));
    const isReadWrapper = descendants.has(call.index) && !hasEffect(call) && !parentsOfEffects.has(call.index);
    const order = firstOrder + found.length;
    const origin = { madeIn: run, nested: descendants.get(call.index) ?? [] };
    const derived = { outcome, isCutOff: isOpenOrCancelled(call), result, startedAlone, changed, isReadWrapper, order };
    found.push({ key: keys.next(call), call: Object.assign(call, origin, derived), paths });
    yield;
  }
  return found;
}

export function* loadChain(history: History, id: string, subjects: Subjects): Steps<RecordedChain> {
  return yield* loadRuns(history, chainOf(history, id), id, subjects);
}

export function* loadRuns(history: History, chain: StoredRun[], id: string, subjects: Subjects): Steps<RecordedChain> {
  const unkeyed: RecordedChain["unkeyed"] = [];
  const recorded = new Map<string, ChainCall>();
  const reads = new ExpectedVersions();
  let count = 0;
  for (const run of chain) {
    const reached = new Set<string>();
    const firstOrder = count;
    const effects = new FootprintIndex<ChainCall>();
    const providers = new ChangedProviders(subjects);
    const records = yield* history.readCalls(run.id);
    for (const record of records.filter(({ args }) => args === undefined))
      unkeyed.push({ ...(yield* history.whole(run.id, record)), isCutOff: isOpenOrCancelled(record) });
    const calls = yield* loadCalls(history, run, records, count);
    count += calls.length;
    for (const { call, paths = [] } of calls) {
      call.expected = yield* reads.add(call, call.outcome === "succeeded" ? paths : []);
      yield;
    }
    yield* each(calls, ({ key, call }) => {
      const earlier = recorded.get(key);
      // A call that ran live replaces the earlier record.
      if (call.started || !earlier) recorded.set(key, call);
      // The earlier call was cut off, and the run that replayed it saw on the disk that its change had been made.
      else if (call.replayed) earlier.outcome = "succeeded";
      else if (call.outcome === "indeterminate") earlier.retried = run.id === id && run.status !== "interrupted";
      if (earlier && call.replayed) reached.add(key);
      const failedAgain = call.outcome === "failed" && earlier?.outcome === "failed";
      if (!call.changed || call.outcome === "cancelled" || failedAgain) return;
      effects.add(call);
      providers.add(call);
    });
    // This run's changes make stale the earlier calls that it did not reach.
    yield* each(recorded, ([key, call]) => {
      if (call.order < firstOrder && !reached.has(key)) call.stale ||= effects.some(call) || providers.affect(call);
    });
  }
  const effects = new FootprintIndex<ChainCall>();
  yield* each(recorded.values(), (call) => call.started && hasEffect(call) && effects.add(call));
  // A run that was killed while its large payloads were being written has no start, and had done nothing.
  const source = chain.findLast((run) => history.entry(run.id, "start"));
  if (!source) throw refusal(`Run ${id} was cut off before it had begun.`);
  return {
    last: chain.at(-1) as StoredRun,
    start: yield* history.whole(source.id, history.entry(source.id, "start") as StoredStart),
    clock: (yield* history.entries(source.id, "clock")).flat(),
    calls: recorded,
    unkeyed,
    effects,
  };
}
