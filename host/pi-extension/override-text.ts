// Most overrides are built on Pi's tools, which cut their results for a model and name files from the searched folder.
// This turns such results into what `pi.*` promises: whole data without a notice, and paths from the workspace.
import { statSync } from "node:fs";
import { join } from "node:path";
import type { BuiltInContext } from "../../guest-types/built-in.js";
import { FabricError } from "../../guest-types/errors.js";
import { LIMITS } from "../../guest-types/limits.js";
import { absolutePath, pathForResult } from "../../platform/fs/paths.js";
import { tryLstat } from "../../platform/fs/stats.js";
import type { ToolResult } from "../../providers/extensions/tool-result.js";
import { remember } from "../../providers/pi/facts.js";
import { LOCATION_PREFIX } from "../../providers/pi/search/grep-view.js";
import { listedPath } from "../../providers/pi/search/listing.js";
import type { CoreArgs } from "./core-results.js";
import type { CoreCall } from "./own-tool.js";

const READ_NOTICE =
  /\n\n\[(?:Showing lines \d+-\d+ of (?<total>\d+)[^.]*(?:\.\d+KB limit\))?|(?<more>\d+) more lines in file)\. Use offset=(?<next>\d+) to continue\.\]$/;
const LISTING_NOTICE = /\n\n\[(?:\d+ \w+ limit reached|[\d.]+KB limit reached|Some lines truncated)[^[\]\n]*\]$/;
const MAX_NOTICE_CHARS = 500;
/** The limit that is sent in place of none, since an override would apply its own default. */
const NO_LIMIT = 1_000_000;

interface TextOverride {
  hasField(name: string): boolean;
  /** `value` is the result's text. It throws if the call fails. */
  send(args: CoreArgs): Promise<{ value: unknown; result: ToolResult }>;
}

function splitNotice(text: string, notice: RegExp): { data: string; match: RegExpExecArray | null } {
  const match = notice.exec(text.slice(-MAX_NOTICE_CHARS));
  return { data: match ? text.slice(0, -match[0].length) : text, match };
}

function isTruncated({ details }: ToolResult): boolean {
  return Object(details).truncation?.truncated === true;
}

function requirePartialAllowed({ name, args, context }: CoreCall, hint: string): void {
  if (!args.full && context.allowsPartial("size")) return;
  throw new FabricError("limit_exceeded", `Another extension provides pi.${name}, and it cut the result.`, { hint });
}

/** Reads page after page, up to the end of the file or of the range that was asked for. */
async function wholeRead(call: CoreCall, override: TextOverride): Promise<string> {
  const { args, context } = call;
  const end = typeof args.limit === "number" ? Math.max(1, Number(args.offset ?? 1)) + args.limit : undefined;
  const pages: string[] = [];
  for (let page = args, chars = 0; ; ) {
    const { value, result } = await override.send(page);
    const { data, match } = splitNotice(value as string, READ_NOTICE);
    pages.push(data);
    chars += data.length;
    if (!match) {
      if (isTruncated(result)) requirePartialAllowed(call, "Get the rest with pi.bash.");
      return pages.join("\n");
    }
    const { total, more, next } = match.groups as Record<string, string | undefined>;
    const offset = Number(next);
    const isDone = (end !== undefined && offset >= end) || (!args.full && context.allowsPartial("speed"));
    const canContinue = override.hasField("offset") && offset > Number(page.offset ?? 1) && chars < LIMITS.valueBytes;
    if (isDone || !canContinue) {
      if (!isDone) requirePartialAllowed(call, "Get it in parts, with `offset` and `limit`.");
      remember(context, { lines: { total: Number(total ?? offset - 1 + Number(more)), hasMore: true } });
      return pages.join("\n");
    }
    page = { ...args, offset, ...(end !== undefined && { limit: end - offset }) };
  }
}

/** A name is rewritten only if it is found below the searched folder, since an override may have a form of its own. */
function fromWorkspace(text: string, path: string, isGrep: boolean, context: BuiltInContext): string {
  const searched = absolutePath(path, context);
  const prefix = pathForResult(path, context);
  if (prefix === "" || text === "") return text;
  const isFile = statSync(searched, { throwIfNoEntry: false })?.isFile();
  const rewritten = new Map<string, string>();
  const rewrite = (name: string): string => {
    if (isFile) return searched.endsWith(`/${name}`) ? listedPath(prefix, "") : name;
    return tryLstat(join(searched, name)) ? listedPath(prefix, name) : name;
  };
  const lines = text.split("\n").map((line) => {
    const name = isGrep ? LOCATION_PREFIX.exec(line)?.[1] : line;
    if (!name) return line;
    if (!rewritten.has(name)) rewritten.set(name, rewrite(name));
    return rewritten.get(name) + line.slice(name.length);
  });
  return lines.join("\n");
}

async function wholeListing(call: CoreCall, override: TextOverride): Promise<string> {
  const { name, args, context } = call;
  const isForView = !args.full && context.allowsPartial("speed");
  const liftsLimit = !isForView && args.limit === undefined && override.hasField("limit");
  const { value, result } = await override.send(liftsLimit ? { ...args, limit: NO_LIMIT } : args);
  const { data, match } = splitNotice(value as string, LISTING_NOTICE);
  const isOnlyByLimit = args.limit !== undefined && !/KB limit|truncated/.test(match?.[0] ?? "");
  if (isTruncated(result) || (match && !isOnlyByLimit))
    requirePartialAllowed(call, "Get it in parts, a folder at a time, or use pi.bash.");
  if (match) remember(context, { cutBecause: match[0].trim().slice(1, -1) });
  return name === "ls" ? data : fromWorkspace(data, `${args.path ?? "."}`, name === "grep", context);
}

export function wholeText(call: CoreCall, override: TextOverride): Promise<string> {
  return call.name === "read" ? wholeRead(call, override) : wholeListing(call, override);
}
