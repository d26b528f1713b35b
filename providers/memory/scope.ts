// Decides which sources a request sees. All sources are obtained here, so this file keeps projects apart.

import { dirname } from "node:path";
import { FabricError } from "../../guest-types/errors.js";
import { inBoth } from "../../platform/declarations/wording.js";
import { Gaps } from "./gaps.js";
import { piFolders } from "./pi/folders.js";
import { keyOfFile, realPath } from "./pi/listing.js";
import { OTHER_PROJECT, type RequestContext, SESSION_SCOPE } from "./protocol.js";
import type { MemoryIndex } from "./store/memory-index.js";
import type { Source } from "./store/sources.js";

const MAX_CANDIDATES = 10;

export interface ScopeView {
  scope: string;
  sources: Source[];
  gaps: Gaps;
  isOwn(source: Source): boolean;
}

interface ScopeRequest {
  scope: string;
  session?: string;
  /** Picks among sessions that share an id. */
  prefer?(source: Source): boolean;
}

function matchingName(sources: Source[], name: string, workspace: string): Source[] {
  const exact = sources.filter(({ session }) => session === name);
  if (exact.length > 0 || name === "") return exact;
  const key = keyOfFile(workspace, name);
  return sources.filter((source) => source.key === key || source.session.toLowerCase().startsWith(name.toLowerCase()));
}

function requireSingle(matches: Source[], name: string, prefer: ScopeRequest["prefer"]): Source {
  const [first, second] = matches;
  if (first && !second) return first;
  if (!first) {
    throw new FabricError("unknown_session", `No conversation or run is named ${JSON.stringify(name.slice(0, 200))}.`, {
      hint: "memory.sessions() lists them.",
    });
  }
  const preferred = prefer && matches.find(prefer);
  if (preferred) return preferred;
  throw new FabricError("ambiguous_session", `${matches.length} sessions fit ${JSON.stringify(name)}.`, {
    hint: "Give the whole id, or the file.",
    details: { candidates: matches.slice(0, MAX_CANDIDATES).map(({ session, file }) => ({ id: session, file })) },
  });
}

function reportFaults(faulty: Source[], context: RequestContext, isGlobal: boolean, gaps: Gaps): void {
  if (faulty.length === 0) return;
  const own = piFolders(context).own.map(realPath);
  for (const { fault, key } of faulty) if (fault && (isGlobal || own.includes(dirname(key)))) gaps.add(fault, key);
}

/** Brings the sources in a scope up to date, and returns them. */
export function resolveScope(
  index: MemoryIndex,
  context: RequestContext,
  { scope, session, prefer }: ScopeRequest,
): ScopeView {
  const { workspace, conversation, runId } = context;
  const current = conversation.file && keyOfFile(workspace, conversation.file);
  const isGlobal = scope === "global";
  const name = scope.startsWith(SESSION_SCOPE) ? scope.slice(SESSION_SCOPE.length).trim() : session;
  if (scope === "session" && name === undefined && !current) {
    throw new FabricError("no_session", "There is no current conversation.", { hint: inBoth('Use scope: "project".') });
  }
  const isOwn = (source: Source): boolean => source.workspace === workspace || source.key === current;
  const isWanted = (source: Source): boolean =>
    name === undefined &&
    (scope === "session" ? source.key === current : source.session !== runId && (isGlobal || isOwn(source)));

  const gaps = new Gaps();
  const all = index.sync(context, gaps, isGlobal, isWanted);
  const readable = all.filter(({ fault }) => !fault);
  let sources = readable.filter(isWanted);
  if (name === undefined) {
    const faulty = all.filter(({ fault, key }) => fault && (scope !== "session" || key === current));
    reportFaults(faulty, context, isGlobal, gaps);
  } else {
    const matches = matchingName(readable, name, workspace);
    const allowed = isGlobal ? matches : matches.filter(isOwn);
    if (allowed.length === 0 && matches.length > 0) {
      throw new FabricError(OTHER_PROJECT, "It is another project's.", { details: { session: name } });
    }
    sources = [index.indexFully(requireSingle(allowed, name, prefer))];
  }
  for (const { session: id, damaged, isUnfinished } of sources) {
    if (damaged > 0) gaps.add("damaged_lines", id, damaged);
    if (isUnfinished) gaps.add("unfinished_lines", id);
  }
  return { scope: name === undefined ? scope : SESSION_SCOPE + sources[0]?.session, sources, gaps, isOwn };
}
