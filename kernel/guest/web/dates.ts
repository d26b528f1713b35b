// QuickJS takes a local time's offset from the wrong instant, so in the hours around a clock change it is an hour
// out. Whatever turns a local time into an instant is therefore left to Node.
import { defineHidden } from "../link.js";
import { callBuiltin } from "./call-builtin.js";

const NativeDate = Date;
const { parse: nativeParse } = Date;
const { getTime, setTime } = Date.prototype;
const { construct } = Reflect;

const SETTERS = ["Year", "FullYear", "Month", "Date", "Hours", "Minutes", "Seconds", "Milliseconds"];

function parse(given: unknown): number {
  const text = `${given}`;
  // An ISO string in UTC is the commonest form, and needs no local offset.
  return text[10] === "T" && text[text.length - 1] === "Z" ? nativeParse(text) : callBuiltin("parseDate", text);
}

function timeOf(args: unknown[]): unknown[] {
  if (args.length > 1) return [callBuiltin("localTime", args.map(Number))];
  return typeof args[0] === "string" ? [parse(args[0])] : args;
}

export function repairDates(): void {
  const RepairedDate = new Proxy(NativeDate, {
    construct: (target, args, newTarget) => construct(target, timeOf(args), newTarget),
  });
  defineHidden(globalThis, { Date: RepairedDate });
  defineHidden(NativeDate, { parse });
  for (const part of SETTERS) {
    defineHidden(NativeDate.prototype, {
      [`set${part}`](this: Date, ...args: unknown[]) {
        return setTime.call(this, callBuiltin("setLocal", getTime.call(this), part, args.map(Number)));
      },
    });
  }
}
