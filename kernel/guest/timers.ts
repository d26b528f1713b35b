// Timers tick on the host, so that their order among replies is recorded and a run can be repeated.
import { LIMITS, MAX_TIMER_MS } from "../../guest-types/limits.js";
import { tooManyTimers } from "../guest-limits.js";
import { defineHidden, send } from "./link.js";

const { apply } = Reflect;

type Callback = (...args: unknown[]) => void;

export class Timeout {
  constructor(
    readonly id: number,
    readonly callback: Callback,
    readonly ms: number,
    readonly args: unknown[],
    readonly repeats: boolean,
  ) {}
  ref(): this {
    return this;
  }
  unref(): this {
    return this;
  }
  [Symbol.toPrimitive](): number {
    return this.id;
  }
}

const active: Record<number, Timeout> = Object.create(null);
let lastId = 0;
export const timers = { pending: 0 };

export function startTimer(callback: Callback, ms: number, args: unknown[] = [], repeats = false): Timeout {
  if (typeof callback !== "function") throw new TypeError("A timer's first argument must be a function.");
  if (timers.pending >= LIMITS.pendingTimers) throw tooManyTimers();
  const timer = new Timeout(++lastId, callback, ms, args, repeats);
  active[timer.id] = timer;
  timers.pending++;
  send({ kind: "timer", id: timer.id, ms });
  return timer;
}

function forget(id: number): boolean {
  if (active[id] === undefined) return false;
  timers.pending--;
  return delete active[id];
}

function clearTimer(timer: Timeout | number | undefined): void {
  const id = +(timer ?? 0);
  if (forget(id)) send({ kind: "clear", id });
}

export function fireTimer(id: number): void {
  const timer = active[id];
  if (timer === undefined) return;
  if (timer.repeats) send({ kind: "timer", id, ms: timer.ms });
  else forget(id);
  apply(timer.callback, undefined, timer.args);
}

export function findTimer(matches: (timer: Timeout) => boolean): Timeout | undefined {
  for (const id in active) if (matches(active[id] as Timeout)) return active[id];
  return undefined;
}

export function clearIntervals(): void {
  for (const id in active) if (active[id]?.repeats) clearTimer(active[id]);
}

/** Node's rule: a delay that is no number from 1 to 2^31 - 1 is 1. */
function delayOf(ms: unknown): number {
  const delay = +(ms as number);
  return delay >= 1 && delay <= MAX_TIMER_MS ? delay : 1;
}

export function installTimers(): void {
  defineHidden(globalThis, {
    setTimeout: (callback: Callback, ms: unknown, ...args: unknown[]) => startTimer(callback, delayOf(ms), args),
    setInterval: (callback: Callback, ms: unknown, ...args: unknown[]) => startTimer(callback, delayOf(ms), args, true),
    setImmediate: (callback: Callback, ...args: unknown[]) => startTimer(callback, 0, args),
    clearTimeout: clearTimer,
    clearInterval: clearTimer,
    clearImmediate: clearTimer,
  });
}
