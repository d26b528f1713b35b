import { type Static, Type } from "@sinclair/typebox";
import { Fields } from "./fields.js";

export const Usage = Fields({
  input: Type.Number(),
  output: Type.Number(),
  cacheRead: Type.Number(),
  cacheWrite: Type.Number(),
  totalTokens: Type.Number(),
  cost: Type.Number({ description: "In US dollars." }),
});

/** What model calls have consumed. */
export type Usage = Static<typeof Usage>;

/** The input and output tokens that a child or a message has used in all. Calls remember it, so the journal stores it. */
export type TokenReading = { tokensOf: string; tokens: number; state?: "started" | "ended" };

/** A run's `tokenBudget`, and what the work that it started has spent. */
export interface TokenCount extends Readonly<Record<"budget" | "spent", number>> {
  readonly unfinished: ReadonlySet<string>;
  note(reading: TokenReading): void;
}

export function addUsage(...parts: (Partial<Usage> | undefined)[]): Usage {
  const sum = (key: keyof Usage): number => parts.reduce((total, part) => total + (Number(part?.[key]) || 0), 0);
  const tokens = {
    input: sum("input"),
    output: sum("output"),
    cacheRead: sum("cacheRead"),
    cacheWrite: sum("cacheWrite"),
  };
  return { ...tokens, totalTokens: Object.values(tokens).reduce((a, b) => a + b), cost: sum("cost") };
}

export function subtractUsage(total: Usage, part: Usage): Usage {
  return addUsage(total, Object.fromEntries(Object.entries(part).map(([key, amount]) => [key, -amount])));
}
