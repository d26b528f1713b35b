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
