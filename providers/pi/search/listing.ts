// The results of `grep`, `find` and `ls`: a text with one item on each line.

import { Type } from "@sinclair/typebox";
import type { ViewContext } from "../../../guest-types/action.js";
import type { BuiltInContext } from "../../../guest-types/built-in.js";
import { FabricError } from "../../../guest-types/errors.js";
import { LIMITS, MiB } from "../../../guest-types/limits.js";
import { STEP_ITEMS } from "../../../platform/scheduler/steps.js";
import { BYTE_LIMIT_NAME, leadingLines, MAX_BYTES, MAX_TEXT_LENGTH } from "../caps.js";
import { factsOfKind, remember } from "../facts.js";

/** A listing that the program only returns is cut to its view above this size, since it may not fit in the sandbox. */
const MAX_RETURNED_CHARS = 16 * MiB;

/** This is enough text for any view, even one that shortens lines. */
const MAX_VIEW_CHARS = 8 * MAX_BYTES;

export const Lines = Type.String({ "x-lines": true });

/** A line feed in a name would make two lines of it, and the second could name another file. */
export function onOneLine(path: string): string {
  return path.includes("\n") ? path.replaceAll("\n", "\\n") : path;
}

/** Formats a path below a searched folder for a result. `folder` comes from `pathForResult`. */
export function listedPath(folder: string, below: string): string {
  const path = folder === "" || folder.endsWith("/") || below === "" ? folder + below : `${folder}/${below}`;
  // Without the dot, other calls would take it for the user's home, or for a URL.
  return onOneLine(/^(?:~$|~\/|file:\/)/i.test(path) ? `./${path}` : path);
}

export class ListingTooLarge extends FabricError {
  constructor() {
    super("limit_exceeded", `The result is larger than the limit of ${LIMITS.valueBytes / MiB} MiB.`, {
      hint: "Get it in parts, a folder or a `glob` at a time, or pass `limit`. For a count use pi.bash.",
    });
  }
}

/** Says how much of a listing to build. */
export interface ListingLimits {
  limit: number;
  /** Only the part that the view shows is needed. */
  isForView: boolean;
  isTooLarge(chars: number): boolean;
}

export class Listing {
  /** There is an item beyond the limit. */
  overLimit = false;
  #text = "";
  #lines: string[] = [];
  #chars = 0;

  constructor(private readonly limits: ListingLimits) {}

  get text(): string {
    return this.#text + this.#lines.join("\n");
  }

  add(line: string): void {
    this.#chars += line.length + 1;
    if (this.limits.isTooLarge(this.#chars)) throw new ListingTooLarge();
    // The view reads no further. Past this, lines are still counted towards the limit.
    if (this.limits.isForView && this.#chars - line.length > MAX_VIEW_CHARS) return;
    // A few long strings are far less work for the collector than a million short ones.
    if (this.#lines.length === STEP_ITEMS) this.#text += `${this.#lines.splice(0).join("\n")}\n`;
    this.#lines.push(line);
  }
}

interface ListingArgs {
  limit?: number;
  full?: boolean;
}

/** Builds the whole listing, or only the part that the view shows if the call allows a partial result. */
export async function listUpTo(
  { limit, full }: ListingArgs,
  shownLimit: number,
  context: BuiltInContext,
  list: (limits: ListingLimits) => Promise<Listing>,
): Promise<string> {
  const mayShorten = (): boolean => !full && context.allowsPartial("size");
  const whole: ListingLimits = {
    limit: limit ?? Number.POSITIVE_INFINITY,
    isForView: false,
    isTooLarge: (chars) => chars > MAX_TEXT_LENGTH || (chars > MAX_RETURNED_CHARS && mayShorten()),
  };
  // The view cannot show more items than it has bytes.
  const forView: ListingLimits = {
    limit: Math.min(limit ?? shownLimit, MAX_BYTES),
    isForView: true,
    isTooLarge: () => false,
  };
  const listing = await list(!full && context.allowsPartial("speed") ? forView : whole).catch((error) => {
    if (error instanceof ListingTooLarge && mayShorten()) return list(forView);
    throw error;
  });
  if (listing.overLimit) remember(context, { overLimit: true });
  return listing.text;
}

/** The lines that the model is shown, and why they were truncated. */
export interface ShownLines {
  lines: string[];
  overLimit: boolean;
  overBytes: boolean;
  /** A further reason, for the notice. */
  remark?: string;
}

/** `items` names what the limit counts. One notice gives all the ways in which the listing was cut. */
export function listingView(shown: ShownLines, limit: number, items: string, context: ViewContext): string {
  const overLimit = shown.overLimit || factsOfKind(context, "overLimit").length > 0;
  const refine = items === "entries" ? "" : ", or refine pattern";
  const reasons = [
    overLimit && `${limit} ${items} limit reached. Use limit=${limit * 2} for more${refine}`,
    shown.overBytes && `${BYTE_LIMIT_NAME} reached`,
    shown.remark,
    ...(shown.overLimit || shown.overBytes ? [] : factsOfKind(context, "cutBecause")),
  ].filter(Boolean);
  return shown.lines.join("\n") + (reasons.length > 0 ? `\n\n[${reasons.join(". ")}]` : "");
}

/** The view of a listing in which each line counts as one item. */
export function pathsView(defaultLimit: number, items: string) {
  return (text: string, { limit = defaultLimit, full }: ListingArgs, context: ViewContext): string => {
    if (full) return text;
    const { lines, isAll } = leadingLines(text);
    const overLimit = text.split("\n", Math.min(limit, MAX_BYTES) + 1).length > limit;
    const shown = { lines: lines.slice(0, limit), overLimit, overBytes: !isAll && lines.length < limit };
    return listingView(shown, limit, items, context);
  };
}
