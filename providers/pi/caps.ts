import type { CallContext } from "../../guest-types/action.js";
import { Flag } from "../../guest-types/fields.js";
import { formatBytes, KiB, LIMITS } from "../../guest-types/limits.js";
import { valueTooLarge } from "../../guest-types/plain-value.js";
import type { Fact } from "./ledger.js";

export const MAX_LINES = 2000;
export const MAX_BYTES = 50 * KiB;
export const BYTE_LIMIT_NAME = `${formatBytes(MAX_BYTES)} limit`;

export const Full = Flag("Give all of it, with no cap and no notice.");

export function remember(context: CallContext, fact: Fact): void {
  context.remember(fact);
}

export interface Listing {
  lines: string[];
  /** Why the list stops short, apart from the byte cap. */
  reasons: string[];
  /** The call, for a warning: `pi.grep "TODO"`. */
  subject: string;
  full: boolean | undefined;
}

/** Joins a search's lines under the byte cap, with one notice for all the ways in which it was cut. */
export function finishListing({ lines, reasons, subject, full }: Listing, context: CallContext): string {
  const text = lines.join("\n");
  if (text.length > LIMITS.valueBytes) throw valueTooLarge();
  if (full) return text;
  const bytes = Buffer.from(text.slice(0, MAX_BYTES + 1));
  const fits = bytes.length <= MAX_BYTES;
  const allReasons = fits
    ? reasons
    : reasons.toSpliced(reasons[0]?.includes("limit reached") ? 1 : 0, 0, `${BYTE_LIMIT_NAME} reached`);
  if (allReasons.length === 0) return text;
  const notice = `[${allReasons.join(". ")}]`;
  remember(context, {
    notice,
    warning: `${subject} was cut short and ended in a notice. Pass \`full: true\` to get it all.`,
  });
  return `${fits ? text : bytes.toString("utf8", 0, Math.max(0, bytes.lastIndexOf("\n", MAX_BYTES)))}\n\n${notice}`;
}
