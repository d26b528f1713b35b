import { PAGE, type SessionsArgs } from "./inputs.js";
import type { Sessions } from "./outputs.js";
import { pinOf } from "./pin.js";
import { type RequestContext, SESSION_SCOPE } from "./protocol.js";
import { viewOf } from "./scope.js";
import type { MemoryIndex } from "./store/memory-index.js";

const HOT_MS = 7 * 86_400_000;

/** A run is listed only if it stands alone, and did more than consult memory. */
const IS_OF_NOTE = `SELECT EXISTS (SELECT 1 FROM entries WHERE source = ? AND searched)
  AND NOT EXISTS (SELECT 1 FROM entries WHERE run = ?)`;

export function listSessions(library: MemoryIndex, standpoint: RequestContext, args: SessionsArgs): Sessions {
  const { scope = "project", session, limit = PAGE.sessions } = args;
  const view = viewOf(library, standpoint, { scope, session });
  const isNamed = view.scope.startsWith(SESSION_SCOPE);
  const listed = view.sources
    .filter(
      (source) => isNamed || source.kind !== "run" || library.database.value(IS_OF_NOTE, source.id, source.session),
    )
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
