// Passes this root's events to its actors, wherever they run. An observer only queues, so Pi never waits for an actor.
import { randomUUID } from "node:crypto";
import { coversScope } from "../../../guest-types/scope.js";
import { type ActorRecord, choiceFor } from "./actor-table.js";
import type { ActorContext } from "./interfaces.js";
import { dropped, type Work } from "./message-table.js";
import { redact } from "./redact.js";
import { describeSession } from "./session-digest.js";

const EVENT_CHARS = 40_000;
/** After each of these, what an actor was told earlier may be out of date. */
const REVISING = ["input", "tool_execution_end", "turn_end", "agent_settled", "session_compact"];

type Event = Record<string, unknown>;

export class HostEvents {
  /** The events that this root's actors ask for. */
  #wanted = new Set<string>();
  readonly #observed = new Map<string, () => void>();
  #hasActors = false;
  #isFirstCheck = true;
  #writing: Promise<unknown> = Promise.resolve();

  constructor(private readonly context: ActorContext) {}

  /** Resolves when the events so far are in the queues. */
  get written(): Promise<unknown> {
    return this.#writing;
  }

  /** Pi does extra work for an event that has a handler, so only the events that are needed get one. */
  check(records: ActorRecord[]): void {
    const { session } = this.context.services;
    const own = records.filter((record) => this.#isOwn(record));
    this.#hasActors = own.length > 0;
    this.#wanted = new Set(own.flatMap(({ info }) => info.events));
    const needed = new Set([...this.#wanted, ...(this.#hasActors ? ["agent_start", ...REVISING] : [])]);
    for (const name of ["tool_error", "session_start", "session_shutdown"]) needed.delete(name);
    this.#observe(needed);
    if (this.#isFirstCheck && session) this.observe("session_start", {});
    this.#isFirstCheck = false;
  }

  observe(name: string, event: Event): void {
    const { services, database, actors, mesh } = this.context;
    // A program's own calls would flood the actor, and one that fails its program would count twice.
    if (!this.#hasActors || event.parentToolCallId) return;
    const idle = name === "agent_settled" || (name !== "agent_start" && services.directory.self({}).status === "idle");
    const work = this.#wanted.has(name)
      ? { ...this.#describe(name, event, idle), hops: mesh.originOf({}).hops }
      : undefined;
    const write = (): void => {
      for (const record of actors.all().filter((one) => this.#isOwn(one))) {
        this.#revise(record, name, event, idle);
        // An event may show whatever this session can read, and the actor's creator can read the actor's messages.
        const isSent = record.info.events.includes(name) && coversScope(record.creator.scope, services.scope);
        if (work && isSent && !actors.isQuiet(record)) this.#queue(record, name, work);
        actors.save(record);
      }
    };
    this.#writing = database.change(write).catch(services.warn);
    if (work) void this.#writing.then(() => this.context.check());
    if (name === "tool_execution_end" && event.isError) this.observe("tool_error", event);
  }

  async close(): Promise<void> {
    if (this.context.services.session) this.observe("session_shutdown", {});
    this.#hasActors = false;
    this.#observe(new Set());
    await this.#writing;
  }

  #isOwn({ rootId, isStopped }: ActorRecord): boolean {
    return rootId === this.context.rootId && !isStopped;
  }

  #observe(needed: Set<string>): void {
    const { session, warn } = this.context.services;
    for (const [name, stop] of this.#observed) if (!needed.has(name) && this.#observed.delete(name)) stop();
    for (const name of needed) {
      if (!session || this.#observed.has(name)) continue;
      const listener = (event: Event): void => {
        try {
          this.observe(name, event);
        } catch (error) {
          // Pi would block a tool call whose handler throws.
          warn(error);
        }
      };
      this.#observed.set(name, session.observe(name, listener));
    }
  }

  #describe(name: string, event: Event, idle: boolean): Pick<Work, "payload" | "images"> {
    const { session, directory, home } = this.context.services;
    // A boundary event also holds the whole conversation, of which the transcript gives the end.
    const { context: _, ...own } = event;
    const { value, images } = redact(own, EVENT_CHARS);
    const media = images.map(({ type, mimeType }, mediaIndex) => ({ type, mediaIndex, mimeType }));
    const payload = {
      event: name,
      session: { id: directory.self({}).sessionId, cwd: home.workspace },
      ...(session && describeSession(session.branch(), event)),
      signal: { payload: value, media: media.length > 0 ? media : undefined, idle, observedAt: Date.now() },
    };
    return { payload, images };
  }

  #revise(record: ActorRecord, name: string, { source, aborted }: Event, idle: boolean): void {
    const { services, messages, database } = this.context;
    const { main } = record;
    main.idle = idle;
    if (REVISING.includes(name)) main.mainRevision++;
    if (name === "input" && source !== "extension") {
      main.taskRevision++;
      if (record.quietedBy) database.notify();
      record.quietedBy = undefined;
    } else if (name === "agent_settled" && aborted) {
      record.quietedBy = services.home.owners.self();
      // Whoever asks is waiting for the answer, and what was told stays queued for later.
      messages.finishAll(record, ({ state, asker, message }) => {
        const isDropped = !asker && (state === "running" || message.source.startsWith("host:"));
        return isDropped && dropped("The user pressed Escape.");
      });
    }
  }

  /** In a full queue an event replaces the last of its name even without `coalesce`, and the actor is told how many did. */
  #queue(record: ActorRecord, event: string, given: Pick<Work, "payload" | "images" | "hops">): void {
    const { messages, rootId } = this.context;
    const { id, coalesce } = record.info;
    const source = `host:${event}`;
    const earlier = coalesce || messages.room(id) <= 0 ? messages.queuedFrom(id, source) : undefined;
    const { mainRevision, taskRevision } = record.main;
    const activation = { kind: "hostEvent", event, mainRevision, taskRevision } as const;
    const incoming = { source, data: given.payload, replaces: earlier && (earlier.replaces ?? 0) + 1 };
    const work = { ...choiceFor(record, rootId), ...given, cause: randomUUID(), activation };
    messages.add(record, incoming, work, { replaced: earlier?.id });
  }
}
