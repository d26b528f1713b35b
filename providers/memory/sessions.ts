import { DAY_MS } from "../../guest-types/limits.js";
import { PAGE, type SessionsArgs } from "./inputs.js";
import type { Sessions } from "./outputs.js";
import { pinOf } from "./pin.js";
import { type RequestContext, SESSION_SCOPE } from "./protocol.js";
import { resolveScope } from "./scope.js";
import type { MemoryIndex } from "./store/memory-index.js";

const HOT_MS = 7 * DAY_MS;

/** A run is listed only if it did more than use memory, and no conversation reports it. */
const IS_LISTED = `SELECT EXISTS (SELECT 1 FROM entries WHERE source = ? AND searched)
  AND NOT EXISTS (SELECT 1 FROM entries WHERE run = ?)`;

export function listSessions(index: MemoryIndex, context: RequestContext, args: SessionsArgs): Sessions {
  const { scope = "project", session, limit = PAGE.sessions } = args;
  const view = resolveScope(index, context, { scope, session });
  const isNamed = view.scope.startsWith(SESSION_SCOPE);
  const listed = view.sources
    .filter((source) => isNamed || source.kind !== "run" || index.database.value(IS_LISTED, source.id, source.session))
    .sort((a, b) => b.mtime - a.mtime || b.created - a.created);
  const sessions = listed.slice(0, limit).map((source) => ({
    id: source.session,
    kind: source.kind,
    file: source.file,
    cwd: source.cwd,
    mtime: source.mtime,
    entryCount: source.count,
    tier: Date.now() - source.mtime < HOT_MS ? ("hot" as const) : ("cold" as const),
    branches: source.branches,
    lineageFingerprint: pinOf(source),
  }));
  return { total: listed.length, sessions };
}
