import { FabricError, toErrorData } from "../../guest-types/errors.js";
import type { Principal } from "../../guest-types/principal.js";
import type { Language, Prepared } from "../../kernel/language.js";
import { onAbort } from "../../platform/async.js";
import type { WorkspaceSource } from "../../platform/checkout/source.js";
import type { Inbox } from "../../platform/inbox.js";
import { inSlices } from "../../platform/scheduler/time-slices.js";
import type { Home } from "../config/home.js";
import { recoverOverwrites } from "../journal/backups.js";
import { Recorder } from "../journal/recorder.js";
import type { ExecInput, InputAdvice } from "../model/input.js";
import type { Ending, Outcome, RunEvent } from "../model/outcome.js";
import type { SnapshotLog } from "../model/ports.js";
import { Run, type RunParent } from "../model/run.js";
import type { Takeover } from "../model/takeover.js";
import { CommandSnapshots } from "../recovery/commands/snapshots.js";
import { backgroundResultText, backgroundStartText } from "../render/text.js";
import type { BackgroundRunner } from "./background-runner.js";
import { conclude } from "./conclude.js";
import type { Languages } from "./languages.js";
import { ReadTracker } from "./stale-reads/read-tracker.js";
import { tableOf } from "./stale-reads/version-table.js";
import { checkProgram, type RunDependencies, start } from "./start.js";

export interface ExecOptions {
  /** Cancels the run. A background run observes it only until it has started. */
  signal?: AbortSignal;
  onEvent?: (event: RunEvent) => void;
  /** Only the outcome's `text` will be used, so a read or search that is only returned may stop where its view does. */
  textOnly?: boolean;
  /** Any object that stands for a conversation. Runs that are given the same one share what they have read of files. */
  conversation?: object;
  /** Set by the host, for the program of a child agent. */
  caller?: Principal;
  /** Set by the host, for a program that must not run without the sandbox: the error to refuse it with. */
  nativeRefusal?: string;
  /** Set by the host, for a reader who does not use the tool's fields. */
  advice?: InputAdvice;
  /** Set by the host, for a run that `runs.start` starts. */
  parent?: RunParent;
  /** For a background run on Temporal: a path that the workers share, or a repository to check out. */
  workspace?: WorkspaceSource;
  /** Set by the host, to go on with a run of the journal in place. The input then has only its limits. */
  takeover?: Takeover;
}

interface Services extends RunDependencies {
  home: Home;
  inbox: Inbox;
  languages: Languages;
  /** Puts a changed config into effect. It throws if that is invalid. */
  refreshConfig(): void;
  afterRun(): void;
  remote: BackgroundRunner;
  /** Replaces the snapshots of the workspace. */
  snapshots?(run: Run): SnapshotLog;
}

function errorOf(error: unknown): { code: string; message: string } {
  const { code, message } = toErrorData(error, "internal_error");
  return { code, message };
}

function startedOutcome({ id, kernel }: Run): Outcome {
  const text = backgroundStartText(id, kernel);
  return { runId: id, status: "running", text, notes: [], images: [], logs: [], calls: [], conflicts: [] };
}

/** Takes programs and direct calls from their input to their outcome. */
export class Executor {
  readonly active = new Map<string, { run: Run; finished: Promise<Outcome> }>();
  #closed = false;

  constructor(private readonly services: Services) {}

  async exec(raw: unknown, options: ExecOptions = {}): Promise<Outcome> {
    const { run, finished, stopListening } = this.#open(options);
    run.parent = options.parent;
    run.nativeRefusal = options.nativeRefusal;
    run.kernel = options.parent?.kernel ?? run.kernel;
    const starting = this.#start(run, raw, finished, options).catch((error) =>
      run.end({ status: "rejected", error: errorOf(error) }),
    );
    await Promise.race([starting, run.ended]);
    if (!run.input.background || run.isTakeover || run.ending) return finished;
    stopListening();
    void finished.then((outcome) => this.#deliver(run, outcome));
    return startedOutcome(run);
  }

  async #start(
    run: Run,
    raw: unknown,
    finished: Promise<Outcome>,
    { takeover, workspace }: ExecOptions,
  ): Promise<void> {
    const { config, languages, history, builtIns, remote } = this.services;
    let input = raw;
    if (takeover && !run.ending) {
      const { takeOver } = await import("../recovery/takeover/take-over.js");
      input = { ...Object(raw), ...(await takeOver(run, takeover, history, builtIns())) };
    }
    if (workspace !== undefined) input = { ...Object(raw), background: true };
    if (run.nativeRefusal && config.executor.runtime !== "quickjs")
      run.end({ status: "rejected", error: { code: "denied", message: run.nativeRefusal } });
    const deliver = async (): Promise<void> => {
      const { remoteOutcome } = await import("./remote-outcome.js");
      this.#deliver(run, await inSlices(remoteOutcome(history, run.id)));
    };
    const mayLeave = !takeover && (remote.isSet || workspace !== undefined);
    const submit = mayLeave ? (timeoutMs: number) => remote.submit(run, timeoutMs, workspace, deliver) : undefined;
    if (!run.ending) await start(run, input, this.services, languages.lease(run.kernel, finished), submit);
  }

  #deliver(run: Run, outcome: Outcome): void {
    // The inbox is the root's, and an agent gets a result only by waiting for it.
    if (run.principal) return;
    const announce = (): void => run.emit({ type: "background_result", runId: run.id, outcome });
    const result = { id: run.id, text: backgroundResultText(outcome), images: outcome.images };
    this.services.inbox.post(result, run.listener && announce);
  }

  /** Calls one action as a run of its own. It rejects on failure. */
  async call(ref: string, args: unknown, options: ExecOptions = {}): Promise<Outcome & { shown: unknown }> {
    const { run, finished } = this.#open(options);
    run.nativeRefusal = options.nativeRefusal;
    // A child's own tools take JSON, so advice on their arguments is not in Python.
    if (options.caller) run.kernel = "typescript";
    let failure: unknown;
    if (!run.ending) run.recorder.begin();
    this.services.gate.call(run, ref, args).then(
      (value) => run.end({ status: "completed", value }),
      (error) => {
        if (!run.ending) failure = error;
        run.end({ status: "failed", error: errorOf(error) });
      },
    );
    const outcome = await finished;
    if (outcome.error) throw failure ?? new FabricError(outcome.error.code, outcome.error.message);
    return { ...outcome, shown: run.shownValue };
  }

  get isClosed(): boolean {
    return this.#closed;
  }

  /** The root's language. */
  get language(): Language {
    const { languages, config } = this.services;
    return languages.lease(config.executor.kernel);
  }

  check(input: ExecInput): Promise<Prepared | Ending> {
    return checkProgram(this.services, this.language, input);
  }

  async rehearse(): Promise<void> {
    await this.language.rehearse?.(async (code) => {
      const checked = await this.check({ code });
      return "start" in checked ? checked : undefined;
    });
  }

  async close(): Promise<void> {
    this.#closed = true;
    const runs = [...this.active.values()];
    for (const { run } of runs) run.cancel("Its Fabric was closed.");
    await Promise.all(runs.map(({ finished }) => finished));
  }

  /** Gives the error that keeps any run from starting now, if there is one. */
  #refusal(): ReturnType<typeof errorOf> | undefined {
    if (this.#closed) return { code: "closed", message: "This Fabric is closed." };
    try {
      this.services.refreshConfig();
      return undefined;
    } catch (error) {
      return errorOf(error);
    }
  }

  #open(options: ExecOptions): {
    run: Run;
    finished: Promise<Outcome>;
    stopListening(): void;
  } {
    const { signal, onEvent, caller, conversation = caller?.conversation, textOnly = false, advice } = options;
    const { home, history, gate, config, afterRun } = this.services;
    const refusal = this.#refusal();
    recoverOverwrites(home, history.journal.onTrouble);
    const seenFiles = Object(conversation) === conversation ? tableOf(conversation as object) : undefined;
    const run = new Run(home, onEvent, caller, {
      takenOverId: options.takeover?.runId,
      recorder: (owner) => new Recorder(history.journal, owner),
      reads: (owner) => new ReadTracker(owner, history, seenFiles),
      snapshots: this.services.snapshots ?? (() => new CommandSnapshots(history)),
    });
    run.kernel = caller?.kernel ?? config.executor.kernel;
    run.wantsTextOnly = textOnly;
    if (advice) run.advice = advice;
    const finished = run.ended
      .then((ending) =>
        ending.status === "running" ? startedOutcome(run) : conclude(run, ending, gate, config.executor.maxOutputChars),
      )
      .finally(() => {
        stopListening();
        this.active.delete(run.id);
        afterRun();
      });
    this.active.set(run.id, { run, finished });
    const stopListening = onAbort(signal, () => run.cancel("It was cancelled."));
    if (refusal) run.end({ status: "rejected", error: refusal });
    if (conversation !== undefined && !seenFiles) {
      const message =
        "The option `conversation` must be an object. Pass the same one for each program of a conversation.";
      run.end({ status: "rejected", error: { code: "invalid_input", message } });
    }
    return { run, finished, stopListening };
  }
}
