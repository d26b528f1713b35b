// Runs one actor's queue in the Fabric that owns it.
import { errorMessage } from "../../../guest-types/errors.js";
import type { Listing } from "../../../guest-types/mesh/directory.js";
import { unlessAborted } from "../../../platform/async.js";
import { subtractUsage } from "../../../platform/values/usage.js";
import type { Slots } from "../lifecycle/slots.js";
import { memberOf } from "./actor-member.js";
import { ActorProcess } from "./actor-process.js";
import type { ActorDefinition, ActorRecord } from "./actor-table.js";
import { concludeActivation } from "./conclude.js";
import { unmetRequirements, whyStale } from "./conditions.js";
import type { ActorContext } from "./interfaces.js";
import { dropped, type Pending, type Reply } from "./message-table.js";
import { promptOf, replyOf } from "./prompt.js";
import type { ModelChoice } from "./schemas.js";

export class OwnedActor {
  /** Resolves when the queue has no message that may run now. */
  working: Promise<void> | undefined;
  current: (Pending & { abort: AbortController }) | undefined;
  process: ActorProcess | undefined;
  /** The latest topic event at the last check, if that check found nothing for it to do. */
  idleAt: number | undefined;
  readonly #listing: Listing;
  /** What the process was started with. */
  #processKey = "";
  #idleTimer: NodeJS.Timeout | undefined;
  #ending: Promise<unknown> | undefined;
  #isReleased = false;

  constructor(
    private readonly context: ActorContext,
    public record: ActorRecord,
    private readonly pool: { slots: Slots; mayStayWarm(): boolean },
  ) {
    this.#listing = context.services.directory.add(memberOf(context, this));
  }

  setRecord(record: ActorRecord): void {
    if (record.info.updatedAt !== this.record.info.updatedAt) this.#listing.changed();
    this.record = record;
  }

  /** Takes up what has changed in the tables. Whoever ends a message there thereby aborts its run. */
  sync(record: ActorRecord): void {
    const { messages, services } = this.context;
    this.setRecord(record);
    const { current } = this;
    // A process that is still starting is kept for the next message. Else events that replace each other would never run.
    if (current && !messages.isPending(current.message.id) && (current.state === "running" || !this.#next()))
      current.abort.abort();
    if (this.working || !this.#next()) return;
    clearTimeout(this.#idleTimer);
    services.session?.setWorking(record.info.id, true);
    this.working = this.#work()
      .catch(services.warn)
      .finally(() => this.#rest());
  }

  async release(): Promise<void> {
    this.#isReleased = true;
    this.current?.abort.abort();
    await this.working;
    await this.#endProcess();
    this.#listing.remove("run.stopped");
  }

  #next(): Pending | undefined {
    const { actors, messages } = this.context;
    const record = actors.get(this.record.info.id);
    if (!record || record.isStopped || this.#isReleased || this.context.isClosing) return undefined;
    this.record = record;
    return messages.next(record.info.id, actors.isQuiet(record));
  }

  async #work(): Promise<void> {
    for (let pending = this.#next(); pending; pending = this.#next()) {
      await this.#activate(pending);
      // This queues the topic events that had no room, and passes the reply on to Main.
      await this.context.check();
    }
  }

  #rest(): void {
    const { services } = this.context;
    this.working = undefined;
    services.session?.setWorking(this.record.info.id, false);
    this.#listing.changed();
    const warmMs = this.pool.mayStayWarm() ? services.config.agents.idleMs : 0;
    this.#idleTimer = setTimeout(() => this.#endProcess(), warmMs).unref();
  }

  #endProcess(): Promise<unknown> {
    clearTimeout(this.#idleTimer);
    this.#ending = Promise.all([this.#ending, this.process?.end("It is idle.")]).then(() => {});
    this.process = undefined;
    return this.#ending;
  }

  async #activate(pending: Pending): Promise<void> {
    const { context } = this;
    const current = { ...pending, abort: new AbortController() };
    const { usage: before, delivery, triggerTurn } = this.record.info;
    this.current = current;
    this.#listing.changed();
    let reply: Reply | undefined;
    try {
      reply = await this.#answer(current);
    } catch (error) {
      reply = { error: errorMessage(current.abort.signal.reason ?? error) };
    }
    const child = current.state === "running" ? this.process?.child : undefined;
    child?.slot.release();
    // A process that has failed or was aborted may be in the middle of a turn.
    if (reply?.error !== undefined) await this.#endProcess();
    const report = child?.record.report;
    const usage = report && subtractUsage(report.usage, before);
    // The next owner takes a message that has not started, and ends one that has.
    const isLeft = this.#isReleased && reply?.error !== undefined;
    const outcome = { reply: isLeft ? undefined : reply, usage, report, policy: { delivery, triggerTurn } };
    const out = await context.database.change(() => concludeActivation(context, current, outcome));
    this.current = undefined;
    if (out) this.#listing.emit(out.error === undefined ? "run.completed" : "run.failed");
    if (out?.error && !pending.asker)
      context.services.warn(new Error(`The actor "${out.actorName}" failed: ${out.error}`));
  }

  /** Gives undefined if the message has been replaced or ended before it could start. */
  async #answer(current: Pending & { abort: AbortController }): Promise<Reply | undefined> {
    const { context, record } = this;
    const { services, actors, messages, database } = context;
    const { id, timeoutMs } = record.info;
    const { message, work, abort } = current;
    const definition = actors.definitionOf(id) as ActorDefinition;
    const { validWhile, requirements } = definition;
    const staleness = async () => validWhile && whyStale(validWhile, current, actors.get(id) ?? record, services);
    const early = await staleness();
    if (early) return dropped(early);
    const unmet = await unmetRequirements(requirements, services.catalog);
    if (`${unmet}` !== `${record.info.missingCapabilities}`)
      await database.change(() => actors.update(id, ({ info }) => (info.missingCapabilities = unmet)));
    if (unmet) throw new Error(`It requires ${unmet.join(", ")}, which is missing here or has changed.`);

    const process = await this.#processFor(definition, work, abort.signal);
    if (!(await database.change(() => messages.start(message.id, process.logSize), abort.signal))) {
      process.child.slot.release();
      return undefined;
    }
    current.state = "running";
    const timer = setTimeout(() => abort.abort(new Error(`It did not answer in ${timeoutMs} ms.`)), timeoutMs);
    const answer = unlessAborted(process.answer(promptOf(current), work.images), abort.signal);
    const reply = replyOf(await answer.finally(() => clearTimeout(timer)));
    const late = reply.action && reply.action !== "silent" && (await staleness());
    return late ? dropped(late) : reply;
  }

  async #processFor(definition: ActorDefinition, wanted: ModelChoice, signal: AbortSignal): Promise<ActorProcess> {
    const { actors, database } = this.context;
    const { info, defaults } = this.record;
    const overridesUnknown = (["model", "thinking"] as const).some((field) => wanted[field] && !defaults[field]);
    // Pi keeps a conversation's last model, so the default must be known before a message overrides it.
    if (overridesUnknown && info.runner === "pi") {
      const { model, thinking } = (await this.#open(definition, defaults, signal)).child.record.report;
      this.record.defaults = { model, thinking };
      await database.change(() => actors.update(info.id, (record) => (record.defaults = { model, thinking })));
    }
    const { model = this.record.defaults.model, thinking = this.record.defaults.thinking } = wanted;
    return this.#open(definition, { model, thinking }, signal);
  }

  async #open(definition: ActorDefinition, choice: ModelChoice, signal: AbortSignal): Promise<ActorProcess> {
    const { record } = this;
    const key = JSON.stringify([record.revision, choice.model, choice.thinking]);
    const { child } = this.process ?? {};
    if (key !== this.#processKey || child?.signal.aborted || child?.processes.haveExited) await this.#endProcess();
    await this.#ending;
    this.#processKey = key;
    this.process ??= new ActorProcess(this.context, record, definition, choice, {
      ...this.pool,
      listing: this.#listing,
    });
    const { process } = this;
    await unlessAborted(
      process.ready.then(() => process.child.slot.acquire()),
      signal,
    );
    return process;
  }
}
