// The results of `grep`, `find` and `ls`: a text with one item on each line.
import { Type } from "@sinclair/typebox";
import type { CallContext, ViewContext } from "../../guest-types/action.js";
import { FabricError } from "../../guest-types/errors.js";
import { LIMITS, MiB } from "../../guest-types/limits.js";
import { STEP_ITEMS } from "../../guest-types/steps.js";
import { BYTE_LIMIT_NAME, leadingLines, MAX_BYTES } from "./caps.js";
import { recalled, remember } from "./facts.js";

export const Lines = Type.String({ "x-lines": true });

/** A line feed in a name would make two lines of it, and the second could name another file. */
export function onOneLine(path: string): string {
  return path.includes("\n") ? path.replaceAll("\n", "\\n") : path;
}

/** A path below a searched folder as a result gives it. `folder` comes from `pathForResult`. */
export function listedPath(folder: string, below: string): string {
  const path = folder === "" || folder.endsWith("/") || below === "" ? folder + below : `${folder}/${below}`;
  // Without the dot, other calls would take it for the user's home.
  return onOneLine(/^~(?:$|\/)/.test(path) ? `./${path}` : path);
}

export class ListingTooLarge extends FabricError {
  constructor() {
    super("limit_exceeded", `The result is larger than the limit of ${LIMITS.valueBytes / MiB} MiB.`, {
      hint: "Get it in parts, a folder or a `glob` at a time, or pass `limit`. For a count use pi.bash.",
    });
  }
}

export class Listing {
  /** There is an item beyond the limit. */
  overLimit = false;
  #text = "";
  #lines: string[] = [];
  #chars = 0;

  get text(): string {
    return this.#text + this.#lines.join("\n");
  }

  add(line: string): void {
    this.#chars += line.length + 1;
    if (this.#chars > LIMITS.valueBytes - 100) throw new ListingTooLarge();
    // A few long strings are far less work for the collector than a million short ones.
    if (this.#lines.length === STEP_ITEMS) this.#text += `${this.#lines.splice(0).join("\n")}\n`;
    this.#lines.push(line);
  }
}

interface ListingArgs {
  limit?: number;
  full?: boolean;
}

/** `list` makes the listing up to a limit. `isForView` tells it that no more is needed than the view shows. */
export async function listUpTo(
  { limit, full }: ListingArgs,
  shownLimit: number,
  context: CallContext,
  list: (limit: number, isForView: boolean) => Promise<Listing>,
): Promise<string> {
  const forView = (): Promise<Listing> => list(Math.min(limit ?? shownLimit, MAX_BYTES), true);
  const listing = await (!full && context.allowsPartial("to save time")
    ? forView()
    : list(limit ?? Number.POSITIVE_INFINITY, false).catch((error) => {
        if (!full && error instanceof ListingTooLarge && context.allowsPartial("too large")) return forView();
        throw error;
      }));
  if (listing.overLimit) remember(context, { overLimit: true });
  return listing.text;
}

/** The lines that the model is shown, and the ways in which they fall short of the result. */
export interface ShownLines {
  lines: string[];
  overLimit: boolean;
  overBytes: boolean;
  /** A further reason, for the notice. */
  remark?: string;
}

/** `items` names what the limit counts. One notice gives all the ways in which the listing was cut. */
export function listingView(shown: ShownLines, limit: number, items: string, context: ViewContext): string {
  const overLimit = shown.overLimit || recalled(context, "overLimit").length > 0;
  const refine = items === "entries" ? "" : ", or refine pattern";
  const reasons = [
    overLimit && `${limit} ${items} limit reached. Use limit=${limit * 2} for more${refine}`,
    shown.overBytes && `${BYTE_LIMIT_NAME} reached`,
    shown.remark,
    ...(shown.overLimit || shown.overBytes ? [] : recalled(context, "cutBecause")),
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
