// The host's side of one sandbox's process.
import { errorMessage } from "../../../guest-types/errors.js";
import { KiB, LIMITS } from "../../../guest-types/limits.js";
import type { ProcessGroups } from "../../../platform/process/process-groups.js";
import { describeExit, type SupervisedProcess } from "../../../platform/process/supervise.js";
import { type GuestFailure, outOfMemory } from "../../protocol.js";
import { FROM_PROCESS, frameHeader, frameReader, TO_PROCESS } from "./frames.js";
import type { Launch } from "./launch.js";

/** A program's last message comes just before its turn ends. One that still runs after this long is stopped by force. */
const RELEASE_GRACE_MS = 100;
const STDERR_TAIL_CHARS = 2 * KiB;

/** The program that a process serves. */
export interface Tenant {
  onMessage(json: string): void;
  onSuspended(state: Buffer): void;
  onFailure(failure: GuestFailure): void;
}

export interface ProcessEvents {
  /** It has become ready, or its program has begun to wait. */
  onChange(): void;
  onEnd(failure: GuestFailure, lastState: SandboxProcess["state"]): void;
}

const crashed = (cause: string): GuestFailure => ({
  code: "runtime_crashed",
  message: `The Python interpreter stopped: ${cause}`.trim(),
});

export class SandboxProcess {
  state: "starting" | "ready" | "serving" | "resetting" | "ended" = "starting";
  /** When it last had nothing more to do. */
  idleSince = 0;
  readonly exited: Promise<unknown>;
  readonly #node: SupervisedProcess;
  #tenant: Tenant | undefined;
  #openRequests = 0;
  #grace: NodeJS.Timeout | undefined;

  constructor(
    launch: Launch,
    groups: ProcessGroups,
    private readonly memoryLimitBytes: number,
    private readonly events: ProcessEvents,
  ) {
    const node = launch.spawn(launch.args, groups);
    this.#node = node;
    node.captureStderr();
    node.unref();
    const take = frameReader(memoryLimitBytes + LIMITS.valueBytes, (kind, content) => this.#onFrame(kind, content));
    node.child.stdout?.on("data", (chunk: Buffer) => {
      try {
        take(chunk);
      } catch (error) {
        this.end(crashed(errorMessage(error)));
      }
    });
    this.exited = node.exited.then(async (exit) => {
      await node.drain();
      const how = exit.error ? `could not be started (${exit.error.message})` : describeExit(exit);
      this.end(crashed(`its process ${how}.\n${node.stderrTail.slice(-STDERR_TAIL_CHARS)}`));
      node.destroyPipes();
    });
  }

  /** Whether its program waits for the host. */
  get isWaiting(): boolean {
    return this.state === "serving" && this.#openRequests === 0;
  }

  /** Sets whether the process keeps the host alive. */
  hold(isHeld: boolean): void {
    if (isHeld) this.#node.child.ref();
    else this.#node.child.unref();
  }

  serve(tenant: Tenant, suspended?: Buffer): void {
    [this.state, this.#tenant, this.idleSince] = ["serving", tenant, performance.now()];
    if (suspended) this.#request(TO_PROCESS.resume, suspended);
  }

  send(json: string): void {
    this.#request(TO_PROCESS.message, Buffer.from(json));
  }

  /** Hands the waiting program its state, and gets ready for another. */
  suspend(): void {
    this.state = "resetting";
    this.#write(TO_PROCESS.suspend);
  }

  release(): void {
    this.#tenant = undefined;
    if (this.state !== "serving") return;
    this.state = "resetting";
    this.#write(TO_PROCESS.reset);
    // The immediate lets the event loop read what arrived while the host was busy.
    const endIfBusy = (): unknown =>
      setImmediate(() => this.state === "resetting" && this.#openRequests > 0 && this.end());
    if (this.#openRequests > 0) this.#grace = setTimeout(endIfBusy, RELEASE_GRACE_MS).unref();
  }

  end(failure = crashed("it was closed.")): void {
    if (this.state === "ended") return;
    const [tenant, lastState] = [this.#tenant, this.state];
    [this.state, this.#tenant] = ["ended", undefined];
    this.#node.kill();
    tenant?.onFailure(failure);
    this.events.onEnd(failure, lastState);
  }

  #request(kind: number, content: Buffer): void {
    this.#openRequests++;
    this.#write(kind, content);
  }

  #write(kind: number, content: Buffer = Buffer.alloc(0)): void {
    const { stdin } = this.#node.child;
    stdin?.cork();
    stdin?.write(frameHeader(kind, content.length));
    stdin?.write(content);
    stdin?.uncork();
  }

  #onFrame(kind: number, content: Buffer): void {
    if (this.state === "ended") return;
    if (kind === FROM_PROCESS.message) this.#tenant?.onMessage(content.toString());
    else if (kind === FROM_PROCESS.outOfMemory) this.end(outOfMemory(this.memoryLimitBytes));
    else if (kind === FROM_PROCESS.crashed) this.end(crashed(content.toString()));
    else if (kind === FROM_PROCESS.state) {
      const tenant = this.#tenant;
      this.#tenant = undefined;
      tenant?.onSuspended(content);
    } else {
      if (kind === FROM_PROCESS.done) this.#openRequests--;
      else if (this.state !== "serving") this.state = "ready";
      if (this.#openRequests > 0) return;
      clearTimeout(this.#grace);
      this.idleSince = performance.now();
      this.events.onChange();
    }
  }
}
