import { setMaxListeners } from "node:events";
import { errorCode, errorMessage } from "../../../guest-types/errors.js";
import type { RunHandle } from "../../../guest-types/host-services.js";
import type { Listing } from "../../../guest-types/mesh/directory.js";
import type { CallView, Principal } from "../../../guest-types/principal.js";
import { fileResource } from "../../../guest-types/resources.js";
import type { Scope } from "../../../guest-types/scope.js";
import type { Usage } from "../../../guest-types/usage.js";
import { unlessAborted, within } from "../../../platform/async.js";
import { Inbox } from "../../../platform/inbox.js";
import { yieldInOrder } from "../../../platform/scheduler/time-slices.js";
import { clip } from "../../../platform/values/clip.js";
import { addUsage } from "../../../platform/values/usage.js";
import { appendTurn, type Turn } from "../history/turns.js";
import { logUsage } from "../history/usage-log.js";
import { Ended, LEFT_RUNNING } from "../model/ended.js";
import { type AgentReport, hasEnded } from "../model/report.js";
import type { Conversation, Runner } from "../model/runner.js";
import { ceilingDenial, ceilingIn } from "../policy/ceiling.js";
import { needsConfirmation, policyDenial } from "../policy/denial.js";
import { confinementOf, policyVariables } from "../policy/policy.js";
import type { Pane } from "../runners/pane.js";
import { Processes } from "../runners/processes.js";
import { gitWith, NO_REPOSITORY } from "../worktree/git.js";
import { prepareWorktree } from "../worktree/setup.js";
import { describeWorktree } from "../worktree/worktree-changes.js";
import { memberOf } from "./child-member.js";
import type { Driver, RunningChild, SharedResources } from "./interfaces.js";
import { Log } from "./log.js";
import { MessageLoop } from "./message-loop.js";
import { approveAtLaunch, createLaunch } from "./runner-launch.js";
import type { Slot } from "./slots.js";
import type { ChildRecord } from "./store.js";
import { readingOf, requireTokens, UsageAccount } from "./usage-account.js";

const MAX_DENIALS = 10;
const DENIAL_CHARS = 400;
const CLOSE_TIMEOUT_MS = 1000;

/**
 * One launch of a child, which the constructor starts: `#launch` waits for a slot and prepares the worktree,
 * `#runConversation` starts the runner and exchanges messages, and `#shutDown` ends its processes and children.
 * `end` aborts either of the first two steps. A follow-up after the end makes a new `Child` from the same record.
 */
export class Child implements RunningChild {
  readonly id: string;
  readonly name: string;
  readonly cwd: string;
  readonly scope: Scope | undefined;
  /** It is a hosted run that another Fabric started. */
  readonly isAttached: boolean;
  readonly messages: MessageLoop;
  readonly listing: Listing;
  readonly processes = new Processes();
  readonly usageAccount: UsageAccount;
  /** The results of its detached children. */
  readonly inbox = new Inbox(() => {});
  /** Its children that are queued or running. */
  readonly children = new Set<Child>();
  /** Functions that are called whenever its report changes. */
  readonly watchers = new Set<() => void>();
  /** Resolves once it has been launched or never will be, with the error if the launch failed. */
  readonly launched: Promise<unknown>;
  /** Resolves once its processes are gone and its result is recorded. */
  readonly finished: Promise<void>;
  readonly #abort = new AbortController();
  readonly #log: Log;
  #conversation: Conversation | undefined;
  #pane: Pane | undefined;

  /** `runs` holds the run that starts the child, then the runs of its ancestors. */
  constructor(
    private readonly shared: SharedResources,
    readonly record: ChildRecord,
    readonly runner: Runner,
    readonly slot: Slot,
    readonly parent: Child | undefined,
    readonly runs: [RunHandle, ...RunHandle[]],
    private readonly driver?: Driver,
  ) {
    this.id = record.report.id;
    this.name = record.report.name;
    this.cwd = record.report.cwd;
    this.scope = record.terms.scope;
    this.isAttached = record.locator !== undefined;
    setMaxListeners(0, this.signal);
    this.messages = new MessageLoop(record, runner, this);
    this.#log = new Log(shared.store.pathOf(this.id));
    this.usageAccount = new UsageAccount(runs[0]);
    this.listing = driver?.listing ?? shared.services.directory.add(memberOf(this, this.messages, () => this.finished));
    const launching = this.#launch();
    this.launched = launching.catch((error) => (this.signal.aborted ? undefined : error));
    this.finished = this.#runToEnd(launching);
  }

  get runId(): string {
    return this.parent?.runId ?? this.usageAccount.payer.id;
  }

  /** The key under which the host tracks this child's file reads. Its policy is one object across follow-ups. */
  get conversation(): object {
    return this.record.terms;
  }

  get env(): Principal["env"] {
    const folder = fileResource(this.cwd);
    const isInWorktree = this.shared.services.aliases.original(folder) !== folder;
    const own = { ...(isInWorktree && NO_REPOSITORY), ...policyVariables(this.name, this.record.terms) };
    return { ...this.shared.runners.envOverrides, ...own, [this.processes.marker]: "1" };
  }

  get kernel(): Principal["kernel"] {
    return this.record.terms.kernel;
  }

  get ceiling(): object | undefined {
    return ceilingIn(this.record.terms, this.shared.services)?.approvals;
  }

  get signal(): AbortSignal {
    return this.#abort.signal;
  }

  get hasEnded(): boolean {
    return hasEnded(this.record.report);
  }

  adopt(groupId: number): void {
    this.processes.adopt(groupId);
  }

  restrict(call: CallView): ReturnType<Principal["restrict"]> {
    const { terms } = this.record;
    const confine = call.ref === "pi.bash" ? confinementOf(terms) : undefined;
    const deny = policyDenial(terms, call) ?? ceilingDenial(terms, call, this.shared.services);
    return { deny, confirm: needsConfirmation(terms, call), confine };
  }

  end(status: Ended["status"], reason: string): void {
    this.messages.isOver = true;
    this.#abort.abort(new Ended(status, reason));
  }

  /** Stops watching a hosted run, and leaves its record for the next Fabric. */
  leaveRunning(): void {
    this.#abort.abort(LEFT_RUNNING);
  }

  update(change: Partial<AgentReport>): void {
    Object.assign(this.record.report, change);
    if (this.hasEnded) this.listing.remove(`run.${this.record.report.status}`);
    else this.listing.changed();
    for (const watcher of this.watchers) watcher();
  }

  save(): void {
    this.#orWarn(() => this.shared.store.save(this.record));
  }

  log(text: string, turn?: Partial<Turn>): void {
    this.#orWarn(() => appendTurn(this.shared.store.pathOf(this.id), { role: "note", text, ...turn }));
    if (text === "") return;
    this.#orWarn(() => this.#log.append(text));
    this.#orWarn(() => this.#pane?.write(text));
  }

  noteDenial(message: string): void {
    const denied = new Set(this.record.report.denied).add(clip(message, DENIAL_CHARS));
    this.update({ denied: [...denied].slice(0, MAX_DENIALS) });
  }

  notingDenial<T>(call: Promise<T>): Promise<T> {
    return call.catch((error) => {
      if (errorCode(error) === "denied") this.noteDenial(errorMessage(error));
      throw error;
    });
  }

  spend(part: Partial<Usage>): void {
    const usage = addUsage(part);
    if (usage.totalTokens + usage.cost === 0) return;
    const { name, model = this.runner.name } = this.record.report;
    const { session, directory, config } = this.shared.services;
    this.#orWarn(() => session?.addUsage(usage, { name, model }));
    this.#orWarn(() => logUsage(directory.folder.path, usage, config.journal.maxAgeDays));
    for (let child: Child | undefined = this; child; child = child.parent) {
      child.update({ usage: addUsage(child.record.report.usage, usage) });
      child.runs[0].tokens.note(readingOf(child.record.report));
      if (!child.parent) child.usageAccount.add(usage);
    }
  }

  /** A failed write, as on a full disk, must not lose the result that is in memory. */
  #orWarn(work: () => void): void {
    try {
      work();
    } catch (error) {
      this.shared.services.warn(error);
    }
  }

  async #launch(): Promise<void> {
    if (!this.isAttached) {
      await approveAtLaunch(this, this.shared);
      await unlessAborted(this.slot.acquire(), this.signal);
      // The children ahead of it in the queue may have used up the budget.
      requireTokens(this.runs);
    }
    this.update({ status: "running" });
    const { timeoutMs } = this.record;
    const timer = setTimeout(() => this.end("timed_out", `It did not finish in ${timeoutMs} ms.`), timeoutMs);
    this.signal.addEventListener("abort", () => clearTimeout(timer));
    // Trouble with a pane must not end a hosted run that is at work already.
    await this.#openPane().catch((error) =>
      this.isAttached ? this.shared.services.warn(error) : Promise.reject(error),
    );
    await prepareWorktree(this, this.shared);
    this.signal.throwIfAborted();
  }

  async #openPane(): Promise<void> {
    const { report } = this.record;
    if (report.transport === undefined || report.transport === "process") return;
    const { openPane } = await import("../runners/pane.js");
    this.#pane = await openPane(report.transport, report, this.shared.store.pathOf(this.id), this.shared.runners.env);
    this.update(this.#pane.address);
  }

  async #runToEnd(launching: Promise<void>): Promise<void> {
    let result: Partial<AgentReport>;
    try {
      await launching;
      result = { status: "completed", ...(await unlessAborted(this.#runConversation(), this.signal)) };
    } catch (error) {
      const cause = this.signal.aborted ? this.signal.reason : error;
      result = { status: cause instanceof Ended ? cause.status : "failed", error: errorMessage(cause) };
    }
    await this.#shutDown(result.status === "completed");
    if (this.signal.reason === LEFT_RUNNING) {
      this.save();
      return this.listing.remove();
    }
    const { worktree } = this.record;
    if (worktree?.isReady) result.worktreeResult = await describeWorktree(gitWith(this.shared.runners.env), worktree);
    // Yield to the event loop, so that mass cancellation does not block it.
    await yieldInOrder();
    if (result.error !== undefined) this.log(`[${result.status}] ${result.error}`, { isError: true });
    this.update({ ...result, currentTool: undefined, attachCommand: undefined });
    this.save();
    // Yield again, since the call that waits for the child now writes the same answer to the journal.
    await yieldInOrder();
  }

  async #shutDown(isCompleted: boolean): Promise<void> {
    const children = [...this.children];
    for (const child of [this, ...children]) child.end("stopped", "Its parent has ended.");
    const close = async () => this.#conversation?.close?.();
    await within(
      close().catch(() => {}),
      // A hosted run has its own limit, since its service may be far away.
      this.record.locator === undefined ? CLOSE_TIMEOUT_MS : undefined,
    );
    await Promise.all([this.processes.end(isCompleted), ...children.map(({ finished }) => finished)]);
    this.slot.dispose();
    this.#orWarn(() => this.#pane?.close());
    this.#pane = undefined;
    this.#conversation = undefined;
  }

  async #runConversation(): Promise<{ text: string; value?: unknown }> {
    const conversation = await this.runner.start(createLaunch(this, this.shared));
    this.#conversation = conversation;
    if (this.signal.aborted) await conversation.close?.();
    this.signal.throwIfAborted();
    return this.driver?.converse(conversation) ?? this.messages.run(conversation, (wake) => this.#childResults(wake));
  }

  /** Waits for its detached children, or until `wake`, and gives their results as its next message. */
  async #childResults(wake: Promise<void>): Promise<string | undefined> {
    const working = [...this.children];
    if (working.length > 0) {
      this.slot.release();
      await Promise.race([wake, Promise.all(working.map(({ finished }) => finished))]);
      await this.slot.acquire();
    }
    this.signal.throwIfAborted();
    const texts = this.inbox.take().map(({ text }) => text);
    return texts.join("\n\n") || undefined;
  }
}
