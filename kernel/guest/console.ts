import { PlainCopier } from "../../platform/values/plain-value.js";
import { LimitedLog } from "../guest-limits.js";
import { defineHidden, link } from "./link.js";

const { stringify } = JSON;

const log = new LimitedLog((line) => link.bridge.log(line));

/** A value as one piece of text, for logs and for things thrown that are not errors. */
export function show(value: unknown): string {
  if (typeof value === "function") return `[Function: ${value.name || "anonymous"}]`;
  if (typeof value !== "object" || value === null) return String(value);
  // The message of a failed Promise.any gives no reason, so the first rejection is added.
  if (value instanceof AggregateError && value.errors?.length > 0)
    return `${value.name}: ${value.message || "All promises were rejected"} (first: ${show(value.errors[0])})`;
  if (value instanceof Error) return `${value.name}: ${value.message}`;
  if (value instanceof Promise) return "[Promise]";
  try {
    return stringify(new PlainCopier().copy(value));
  } catch (error) {
    return `[${show(error)}]`;
  }
}

function lineOf(values: unknown[]): string {
  let next = 1;
  let line = values.length > 0 ? show(values[0]) : "";
  if (typeof values[0] === "string" && values.length > 1) {
    line = line.replace(/%[sdifoOj]/g, (mark) => (next < values.length ? show(values[next++]) : mark));
  }
  while (next < values.length) line += ` ${show(values[next++])}`;
  return line;
}

export function print(...values: unknown[]): void {
  if (!log.isFull) log.add(lineOf(values));
}

export function installConsole(): void {
  const console: Record<string, (...values: unknown[]) => void> = {};
  const counts = new Map<unknown, number>();
  const starts = new Map<unknown, number>();
  for (const name of ["log", "info", "warn", "error", "debug", "trace", "dir", "table", "group", "groupCollapsed"])
    console[name] = print;
  console.groupEnd = console.clear = () => {};
  console.countReset = (label = "default") => void counts.delete(label);
  console.assert = (holds, ...values) => (holds ? undefined : print("Assertion failed:", ...values));
  console.count = (label = "default") => {
    counts.set(label, (counts.get(label) ?? 0) + 1);
    print(`${label}:`, counts.get(label));
  };
  console.time = (label = "default") => void starts.set(label, Date.now());
  console.timeLog = (label = "default") => print(`${label}: ${Date.now() - (starts.get(label) ?? Date.now())}ms`);
  console.timeEnd = console.timeLog;
  defineHidden(globalThis, { print, console });
}
