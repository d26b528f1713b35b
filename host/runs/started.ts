// Starts the runs that programs ask for with `runs.start`, each with no more authority than its starter.
import { setTimeout as sleep } from "node:timers/promises";
import type { BuiltInContext } from "../../guest-types/built-in.js";
import { FabricError } from "../../guest-types/errors.js";
import { onAbort, POLL_MS } from "../../platform/async.js";
import type { WorkspaceSource } from "../../platform/checkout/source.js";
import type { Inbox } from "../../platform/inbox.js";
import { callOf } from "../gate/call-context.js";
import type { Journal } from "../journal/journal.js";
import { RunRows } from "../journal/run-rows.js";
import type { ExecInput } from "../model/input.js";
import type { RunEvent } from "../model/outcome.js";
import type { Run } from "../model/run.js";
import type { Runs } from "./control.js";
import type { Executor } from "./executor.js";

const MAX_DEPTH = 4;
const MAX_IN_TREE = 10_000;
const MAX_AT_ONCE = 2000;

/** A run and all that is started below it in this Fabric. */
interface Tree {
  count: number;
  /** A started run has met the limit of runs at once. The tree then grows no further, or it would refill each free place. */
  isFull?: boolean;
}

function overLimit(limit: string): FabricError {
  return new FabricError("limit_exceeded", `The run was not started: ${limit}.`, {
    hint: "Check that the program does not start itself, or give each run more of the work.",
  });
}

export class StartedRuns {
  /** The number of started runs that are being checked or are running in this process. */
  active = 0;
  readonly #running = new Map<string, Promise<unknown>>();
  readonly #trees = new WeakMap<Run, Tree>();
  readonly #releases = new WeakMap<Run, Promise<unknown>>();

  constructor(
    private readonly executor: Executor,
    private readonly runs: Runs,
    private readonly journal: Journal,
    private readonly inbox: Inbox,
    /** Reports that a started run has begun or ended. */
    private readonly setWorking: (run: Run, isWorking: boolean) => void,
  ) {}

  async start(
    { workspace, ...request }: ExecInput & { workspace?: WorkspaceSource },
    context: BuiltInContext,
  ): Promise<{ id: string }> {
    const { run: starter } = callOf(context);
    const depth = (starter.parent?.depth ?? 0) + 1;
    if (depth > MAX_DEPTH) throw overLimit(`started runs nest at most ${MAX_DEPTH} deep`);
    const tree = this.#trees.get(starter) ?? { count: 0 };
    this.#trees.set(starter, tree);
    if (tree.count >= MAX_IN_TREE) throw overLimit(`a run and those below it start at most ${MAX_IN_TREE}`);
    if (tree.isFull || this.active >= MAX_AT_ONCE) {
      tree.isFull ||= depth > 1;
      throw overLimit(`at most ${MAX_AT_ONCE} started runs go at once`);
    }
    tree.count++;
    context.extendDeadline({ pastMaximum: true });
    const released = this.#releases.get(starter) ?? this.#release(starter);
    this.#releases.set(starter, released);

    // A budget is counted in its own run's process, so no part of it is handed on.
    const hasBudget = (starter.input.agentBudget ?? starter.input.tokenBudget) !== undefined;
    const input = { ...request, background: true, ...(hasBudget && { agentBudget: 0 }) };
    const announce = (event: RunEvent): void => void (event.type === "background_result" && starter.emit(event));
    this.active++;
    const outcome = await this.executor.exec(input, {
      signal: context.signal,
      workspace,
      onEvent: starter.listener && announce,
      caller: starter.principal,
      nativeRefusal: starter.nativeRefusal,
      parent: { id: starter.id, depth, kernel: starter.kernel },
    });
    const { runId: id, error } = outcome;
    this.#track(id, tree);
    if (error) throw new FabricError(error.code, outcome.status === "rejected" ? outcome.text : error.message);
    void this.inbox.whileAwaited(id, () => released);
    const rows = RunRows.of(this.journal, starter.id);
    await rows.write(() => rows.append("started", { id }));
    return { id };
  }

  /** Resolves when `active` is 0. */
  async settled(): Promise<void> {
    // A run that is still being checked has no promise yet.
    while (this.active > 0) await Promise.all([...this.#running.values(), sleep(POLL_MS)]);
  }

  async stop(): Promise<void> {
    await Promise.allSettled([...this.#running.keys()].map((id) => this.runs.stop(id)));
  }

  #track(id: string, tree: Tree): void {
    const active = this.executor.active.get(id);
    if (!active) return void this.active--;
    const { run, finished } = active;
    this.#trees.set(run, tree);
    const stopListening = onAbort(run.principal?.signal, () => run.cancel("Its agent has ended."));
    this.setWorking(run, true);
    const forget = (): void => {
      stopListening();
      this.setWorking(run, false);
      this.#running.delete(id);
      this.active--;
    };
    this.#running.set(id, finished.then(forget, forget));
  }

  /** Resolves when results that nobody has taken may go to the conversation. A cancelled starter's runs are stopped first. */
  async #release({ id, ended, isTakeover }: Run): Promise<void> {
    const finished = this.executor.active.get(id)?.finished;
    // An attempt is also cancelled when it is handed over. Whoever stops its run stops those that it has started.
    if ((await ended).status !== "cancelled" || isTakeover) return;
    await finished;
    if (!this.executor.isClosed) await this.runs.stopStartedBy(id).catch(this.journal.onTrouble);
  }
}
