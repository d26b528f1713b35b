import { escapeControls } from "../../../platform/terminal.js";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const dayAndTime = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  hourCycle: "h23",
});

/** Text from a program or an agent, with the characters that hide or reorder text written as escapes. */
export function visible(text = ""): string {
  return escapeControls(text.replaceAll("\r\n", "\n"));
}

export function duration(ms: number): string {
  if (ms < 0.1) return "<0.1 ms";
  if (ms < 10) return `${ms.toFixed(1)} ms`;
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 60) return `${minutes} min ${Math.floor(ms / 1000) % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export const dateTime = (at: number): string => dayAndTime.format(at);
export const time = (at: number): string =>
  new Date(at).toDateString() === new Date().toDateString() ? timeOfDay.format(at) : dateTime(at);
export const tokens = (amount: number): string => compact.format(amount);
export const dollars = (cost: number): string => `$${cost.toFixed(cost > 0 && cost < 0.1 ? 4 : 2)}`;
export const count = (amount: number, noun: string): string =>
  `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;
export const percent = (part: number, whole: number): string => `${whole > 0 ? (100 * part) / whole : 0}%`;

export const runLink = (id: string): string => `#/runs/${encodeURIComponent(id)}`;
export const agentLink = (id: string): string => `#/agents/${encodeURIComponent(id)}`;
