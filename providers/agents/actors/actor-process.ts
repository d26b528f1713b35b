import type { ImagePart } from "../../../guest-types/action.js";
import { MAX_TIMER_MS } from "../../../guest-types/limits.js";
import type { Listing } from "../../../guest-types/mesh/directory.js";
import { unlessAborted } from "../../../platform/async.js";
import { Child } from "../lifecycle/child.js";
import { logSize } from "../lifecycle/log.js";
import { MessageLoop } from "../lifecycle/message-loop.js";
import type { Slots } from "../lifecycle/slots.js";
import { Store } from "../lifecycle/store.js";
import { endedRun } from "../lifecycle/usage-account.js";
import type { Conversation } from "../model/runner.js";
import { clampThinking } from "../model/thinking.js";
import type { ActorDefinition, ActorRecord } from "./actor-table.js";
import type { ActorContext } from "./interfaces.js";
import { DIRECTIVE, systemPromptOf } from "./prompt.js";
import type { ModelChoice } from "./schemas.js";

/** One process of an actor's: a child that stays between messages, until it is ended. */
export class ActorProcess {
  readonly child: Child;
  readonly #folder: string;
  /** Resolves once the process can take a message. */
  readonly ready: Promise<Conversation>;

  constructor(
    { supervisor, services, actors }: ActorContext,
    record: ActorRecord,
    definition: ActorDefinition,
    { model, thinking }: ModelChoice,
    { listing, slots }: { listing: Listing; slots: Slots },
  ) {
    const { report, settings, terms } = definition.child;
    const { info, runnerSessionId } = record;
    const choice = { model, thinking: thinking && clampThinking(thinking, terms.thinkingBounds) };
    const launch = {
      ...definition.child,
      owner: services.home.owners.self(),
      report: { ...report, ...choice, runnerSessionId, usage: info.usage },
      settings: { ...settings, ...choice, systemPrompt: systemPromptOf(record, definition) },
      schema: info.responseMode === "directive" ? DIRECTIVE : undefined,
      // Each message has a deadline of its own.
      timeoutMs: MAX_TIMER_MS,
      unsent: [],
    };
    const shared = { services, runners: supervisor.runners, store: new Store(services.home, actors.folder) };
    this.#folder = shared.store.create(info.id);
    let onReady: (conversation: Conversation) => void;
    const started = new Promise<Conversation>((resolve) => (onReady = resolve));
    const runner = supervisor.runners.require(info.runner);
    this.child = new Child(shared, launch, runner, slots.claim(), undefined, [endedRun(launch.runId)], {
      listing: { ...listing, remove: listing.changed },
      converse: (conversation) => new Promise(() => onReady(conversation)),
    });
    supervisor.addActor(this.child);
    const failed = this.child.finished.then(() => Promise.reject(new Error(launch.report.error)));
    this.ready = Promise.race([started, failed]);
  }

  get logSize(): number {
    return logSize(this.#folder);
  }

  async answer(prompt: string, images: ImagePart[] = []): Promise<{ text: string; value?: unknown }> {
    const { child } = this;
    child.log(`< ${prompt}`, { text: "" });
    const unsaved = { save() {}, log: child.log.bind(child) };
    const loop = new MessageLoop({ ...child.record, unsent: [prompt] }, child.runner, unsaved, [...images]);
    return unlessAborted(
      loop.run(await this.ready, async () => undefined),
      child.signal,
    );
  }

  end(reason: string): Promise<void> {
    this.child.end("stopped", reason);
    return this.child.finished;
  }
}
