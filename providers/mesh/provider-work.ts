// The work that providers register as members, such as a build on a server.

import { FabricError } from "../../guest-types/errors.js";
import type { RunHandle } from "../../guest-types/host-services.js";
import { requireChars } from "../../guest-types/limits.js";
import type { Listing, Member, MemberState } from "../../guest-types/mesh/directory.js";
import type { StopOutcome } from "../../guest-types/mesh/participant.js";
import type { RegisteredWork, WorkRegistration } from "../../guest-types/mesh/work.js";
import { within } from "../../platform/async.js";
import { clip } from "../../platform/values/clip.js";
import { MESH_LIMITS } from "./limits.js";

const STOP_TIMEOUT_MS = 5000;
const CHARS = { id: 64, label: 120, phase: 64, progress: 500, summary: 2000, message: 20_000 };

const clipped = (text: string | undefined, limit: number): string | undefined => text && clip(`${text}`, limit);

class Work implements Member, RegisteredWork {
  readonly kind = "provider";
  readonly parentId: string | undefined;
  readonly scope: Member["scope"];
  readonly #state: MemberState;
  readonly #listing: Listing;
  #stopping: Promise<StopOutcome> | undefined;

  constructor(
    readonly id: string,
    private readonly given: WorkRegistration,
    { provider, parent }: { provider: string; parent: Member },
    add: (member: Member) => Listing,
  ) {
    const capabilities = (["steer", "followUp", "stop"] as const).filter((name) => given[name]);
    this.parentId = parent.id;
    this.scope = parent.scope;
    this.#state = {
      name: clip(given.label, CHARS.label),
      status: "running",
      capabilities,
      provider,
      transport: "host",
    };
    this.#listing = add(this);
  }

  get ref(): string {
    return this.id;
  }

  get isRunning(): boolean {
    return this.#state.status === "running";
  }

  state(): MemberState {
    return this.#state;
  }

  readonly update: RegisteredWork["update"] = ({ phase, message, usage }) => {
    if (!this.isRunning) return;
    const { phase: lastPhase, message: lastMessage, usage: lastUsage } = this.#state;
    this.#state.phase = clipped(phase, CHARS.phase) ?? lastPhase;
    this.#state.message = clipped(message, CHARS.progress) ?? lastMessage;
    this.#state.usage = usage ?? lastUsage;
    this.#listing.changed();
  };

  readonly settle: RegisteredWork["settle"] = ({ status, summary }) => {
    if (!this.isRunning) return;
    Object.assign(this.#state, {
      status,
      summary: clipped(summary, CHARS.summary),
      capabilities: [],
      finishedAt: Date.now(),
    });
    this.#listing.changed();
    this.#listing.emit(`run.${status}`);
  };

  readonly dispose = (): void => {
    if (this.isRunning) this.#state.status = "stopped";
    this.#listing.remove();
  };

  readonly receive: NonNullable<Member["receive"]> = async ({ delivery, text, data }, onRead) => {
    requireChars("The message", text, CHARS.message);
    await this.given[delivery]?.(text, data);
    onRead();
  };

  /** A stop that comes while another is under way shares its outcome. */
  stop(reason: string): Promise<StopOutcome> {
    this.#stopping ??= this.#stop(reason).finally(() => (this.#stopping = undefined));
    return this.#stopping;
  }

  async #stop(reason: string): Promise<StopOutcome> {
    let detail: StopOutcome["detail"] = "timeout";
    const stopping = async (): Promise<void> => {
      detail = (await this.given.stop(reason))?.confirmed ? undefined : "declined";
      if (!detail) this.settle({ status: "stopped" });
    };
    await within(
      stopping().catch(() => (detail = "error")),
      STOP_TIMEOUT_MS,
    );
    return { ref: this.ref, outcome: detail ? "unconfirmed" : "confirmed", ...(detail && { detail }) };
  }
}

export class ProviderWork {
  readonly #byRef = new Map<string, Work>();

  constructor(private readonly add: (member: Member) => Listing) {}

  register(
    registration: WorkRegistration,
    provider: string,
    parent: Member,
    run: RunHandle | undefined,
  ): RegisteredWork {
    const { id, label, stop, detached } = registration;
    if (typeof id !== "string" || !/^[\w.:/-]+$/.test(id) || typeof label !== "string" || typeof stop !== "function")
      throw new FabricError(
        "invalid_provider",
        "A participant needs an `id` of letters, digits and ._:/-, a `label` and `stop`.",
      );
    requireChars("A participant's id", id, CHARS.id);
    const ref = `provider:${provider}:${id}`;
    this.#makeRoom(ref);
    const work = new Work(ref, registration, { provider, parent }, this.add);
    this.#byRef.set(ref, work);
    void run?.ended.then(({ status }) => {
      const isCancelled = status === "cancelled" || status === "timed_out";
      if (isCancelled && !detached && work.isRunning) void work.stop("program_cancelled");
    });
    const { update, settle, dispose } = work;
    return { ref, update, settle, dispose };
  }

  async stopAll(): Promise<void> {
    await Promise.all([...this.#byRef.values()].map((work) => work.isRunning && work.stop("closed")));
  }

  /** Drops an ended member with this ref, and the oldest ended ones past the limit. */
  #makeRoom(ref: string): void {
    if (this.#byRef.get(ref)?.isRunning) throw new FabricError("invalid_provider", `${ref} is running already.`);
    const ended = [...this.#byRef.values()].filter(({ isRunning }) => !isRunning);
    if (this.#byRef.size - ended.length >= MESH_LIMITS.runningWork)
      throw new FabricError(
        "limit_exceeded",
        `${MESH_LIMITS.runningWork} pieces of work are running, which is the limit.`,
        {
          hint: "Wait for some, or end them with agents.stop.",
        },
      );
    for (const [index, work] of ended.entries()) {
      if (work.ref !== ref && index >= ended.length - MESH_LIMITS.endedWork) continue;
      work.dispose();
      this.#byRef.delete(work.ref);
    }
  }
}
