// Time and randomness. Random values come from the run's seed and clock readings are reported to the host, so
// a run that is given both again sees the same values.
import type { ReplayInputs } from "../protocol.js";
import { defineHidden, send } from "./link.js";
import { fillRandomly } from "./web/random-values.js";

const NativeDate = Date;
const nativeNow = Date.now;
const { construct } = Reflect;

let [a, b, c, counter] = [0, 0, 0, 0];
let wholeSeed: number[] = [];
let recordedClock: number[] = [];
let recordedIndex = 0;
let readings: number[] = [];

export function setReplayInputs({ seed, clock }: ReplayInputs): void {
  [a = 0, b = 0, c = 0, counter = 0] = seed;
  wholeSeed = seed;
  recordedClock = clock;
}

/** One step of the SFC32 generator. */
function randomWord(): number {
  const word = (a + b + counter) | 0;
  counter = (counter + 1) | 0;
  a = b ^ (b >>> 9);
  b = (c + (c << 3)) | 0;
  c = (((c << 21) | (c >>> 11)) + word) | 0;
  return word >>> 0;
}

const HEX = [..."0123456789abcdef"];

function randomHex(length: number): string {
  let digits = "";
  while (length-- > 0) digits += HEX[randomWord() & 15];
  return digits;
}

/** Each digit takes a word of its own. With fewer, a stored run would get other ids when it is resumed. */
function randomUUID(): string {
  const [low, middle, high] = [randomHex(8), randomHex(4), randomHex(3)];
  return `${low}-${middle}-4${high}-${HEX[8 | (randomWord() & 3)]}${randomHex(3)}-${randomHex(12)}`;
}

function now(): number {
  if (recordedIndex < recordedClock.length) {
    const time = recordedClock[recordedIndex] as number;
    if (--(recordedClock[recordedIndex + 1] as number) <= 0) recordedIndex += 2;
    return time;
  }
  const time = nativeNow();
  const end = readings.length;
  if (end > 0 && readings[end - 2] === time) (readings[end - 1] as number)++;
  else {
    readings[end] = time;
    readings[end + 1] = 1;
  }
  return time;
}

export function reportClock(): void {
  if (readings.length === 0) return;
  send({ kind: "clock", readings });
  readings = [];
}

let origin: number | undefined;
let lastElapsed = 0;

/** The clock has whole milliseconds; each reading within one is still a little later than the last. */
function elapsed(): number {
  const time = now();
  origin ??= time - 1;
  lastElapsed = time - origin > lastElapsed ? time - origin : lastElapsed + 1e-5;
  return lastElapsed;
}

export function installClockAndRandom(): void {
  const RecordedDate = new Proxy(globalThis.Date, {
    construct: (target, args, newTarget) => construct(target, args.length === 0 ? [now()] : args, newTarget),
    apply: () => new NativeDate(now()).toString(),
  });
  defineHidden(NativeDate, { now });
  defineHidden(NativeDate.prototype, { constructor: RecordedDate });
  defineHidden(globalThis, { Date: RecordedDate });
  defineHidden(Math, { random: () => ((randomWord() >>> 5) * 2 ** 26 + (randomWord() >>> 6)) / 2 ** 53 });
  defineHidden(globalThis.crypto, {
    randomUUID,
    getRandomValues: (array: Uint8Array) => fillRandomly(array, wholeSeed),
  });
  defineHidden(globalThis.performance, { now: elapsed });
}
