// The interface of a runner whose work runs in a service of its own, and so outlives the host.
import type { Capability, Launch, Runner } from "./runner.js";

/** `settled` means that `attach` will report the result. The last two end the run as failed and indeterminate. */
export type Liveness = "running" | "sleeping" | "settled" | "cancelled" | "interrupted" | "unknown";

/** Its `id` is the same in every Fabric, so a service can use it as an idempotency key. */
export interface HostedRun extends Omit<Launch, "spawn" | "runOnce" | "locator" | "saveLocator"> {
  /** Ends the run as completed, with this answer. */
  finish(text: string): void;
  /** Reports a change sooner than the next call of `liveness` would. */
  setSleeping(isSleeping: boolean): void;
}

type Awaitable<T> = T | Promise<T>;

/** A runner is hosted if it has `attach`. It can be steered, sent follow-ups and parked if it has those methods. */
export interface HostedRunner<Locator = unknown> extends Pick<Runner, "name" | "tools" | "catalog"> {
  capabilities?: readonly Exclude<Capability, "steer" | "followUp" | "sleep" | "interrupt" | "resume">[];
  /** Gives the JSON by which the run is found again. It must not start the work. */
  prepare(run: HostedRun): Awaitable<Locator>;
  /** Submits the work. It is called at most once, after the locator has been saved. */
  start(locator: Locator, run: HostedRun, task: string): Awaitable<unknown>;
  /** Goes on reporting for a run that another Fabric started. If it rejects, it is called again later. */
  attach(locator: Locator, run: HostedRun): Awaitable<unknown>;
  /** If it rejects, as when the service is briefly unreachable, it is called again later. */
  liveness(locator: Locator): Awaitable<Liveness>;
  stop(locator: Locator): Awaitable<{ confirmed: boolean }>;
  steer?(locator: Locator, message: string): Awaitable<unknown>;
  followUp?(locator: Locator, message: string): Awaitable<unknown>;
  sleep?(locator: Locator): Awaitable<unknown>;
  wake?(locator: Locator): Awaitable<unknown>;
}
