import type { Entry } from "./backend.js";
import { Gaps } from "./gaps.js";
import type { GuardCheck } from "./guards.js";
import { PAGE, type RecallArgs } from "./inputs.js";
import type { Hit, Recalled } from "./outputs.js";
import { pinOf } from "./pin.js";
import type { RequestContext } from "./protocol.js";
import { resolveScope, type ScopeView } from "./scope.js";
import { filtersCalls, passesFilters } from "./search/filters.js";
import { parseQuery, type Query } from "./search/query.js";
import { rank } from "./search/rank.js";
import { hashOf, loadRanking, type Ranking, saveRanking } from "./search/rankings.js";
import { snippetOf } from "./search/snippet.js";
import { withheldGuards } from "./search/withheld.js";
import { addressOf, commonFields } from "./selection.js";
import type { MemoryIndex } from "./store/memory-index.js";
import type { Row, Source } from "./store/sources.js";

const MAX_ADDRESSES = 10;

function hitOf(
  [row, entry]: [Row, Entry],
  source: Source,
  view: ScopeView,
  query: Query,
  args: RecallArgs,
): Omit<Hit, "score"> {
  const isOwn = view.isOwn(source);
  const pointer = {
    session: source.session,
    entryIds: [row.name],
    pin: pinOf(source),
    ...(!isOwn && { scope: "global" }),
    ...(args.withheld && { withheld: true }),
  };
  const addresses = entry.operations.flatMap((call, index) =>
    passesFilters(call, entry, args) ? [addressOf(row, index)] : [],
  );
  return {
    sessionId: source.session,
    ...commonFields(row, entry),
    ...snippetOf(entry.searchText ?? entry.text, query),
    ...(!isOwn && { cwd: source.cwd }),
    ...(filtersCalls(args) && { operationAddresses: addresses.slice(0, MAX_ADDRESSES) }),
    follow: { ref: "memory.expand", args: pointer },
  };
}

export function recall(
  index: MemoryIndex,
  context: RequestContext,
  args: RecallArgs,
  guardCheck: GuardCheck,
): Recalled {
  const { database } = index;
  const { cursor, pageSize = PAGE.hits, ...given } = args;
  const asked = { ...given, scope: args.scope ?? (context.conversation.file ? "session" : "project") };
  const query = parseQuery(args);
  const view = resolveScope(index, context, asked);
  const question = hashOf([context.workspace, Object.entries(asked).sort()]);
  const [token, offset] = cursor?.split(".") ?? [];
  const withheld = withheldGuards(database, view, guardCheck);
  const ranking: Ranking = token
    ? loadRanking(database, token, question)
    : { question, hits: rank(index, view, query, args, withheld), gaps: view.gaps.list };

  const gaps = new Gaps(structuredClone(ranking.gaps));
  const hits: Hit[] = [];
  let position = Math.max(0, Number.parseInt(offset ?? "", 10) || 0);
  for (; position < ranking.hits.length && hits.length < Math.min(pageSize, PAGE.maxHits); position++) {
    const [id, score] = ranking.hits[position] as [number, number];
    const [row] = database.all<Row>("SELECT * FROM entries WHERE id = ?", id);
    // Whatever a cursor says, a hit comes only from a source in this request's scope.
    const source = row && view.sources.find((candidate) => candidate.id === row.source);
    if (!source) gaps.add("changed_since", undefined);
    // The ranking may have been made under an approval that this request lacks.
    else if (!guardCheck.allows(row.guards)) gaps.add("withheld", undefined);
    else {
      guardCheck.use(row.guards);
      for (const read of index.read(source, [row])) hits.push({ ...hitOf(read, source, view, query, args), score });
    }
  }
  const nextCursor = position < ranking.hits.length && `${token || saveRanking(database, ranking)}.${position}`;
  return {
    total: ranking.hits.length,
    hits,
    next: nextCursor ? { ref: "memory.recall", args: { ...args, scope: asked.scope, cursor: nextCursor } } : null,
    coverage: {
      complete: gaps.list.length === 0,
      scope: view.scope,
      sessions: view.sources.length,
      entries: view.sources.reduce((sum, { count }) => sum + count, 0),
      gaps: gaps.list,
    },
  };
}
