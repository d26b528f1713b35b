import type { Parameter } from "../../../platform/sqlite/driver.js";
import type { RecallArgs } from "../inputs.js";
import type { ScopeView } from "../scope.js";
import type { MemoryIndex } from "../store/memory-index.js";
import type { Row, Source } from "../store/sources.js";
import { conditionsOf, filtersCalls } from "./filters.js";
import type { Query } from "./query.js";
import { scan } from "./scan.js";

const MAX_HITS = 10_000;
/** The extra candidates make up for copies and abandoned branches, which are dropped later. */
const MAX_CANDIDATES = 5 * MAX_HITS;
/** A whole word counts for more than a part of a name. */
const SCORE = "-bm25(words, 1.0, 0.6)";

/** A matching entry. It is a tuple because it arrives from SQLite as a JSON array. */
type Match = [
  id: number,
  score: number,
  source: number,
  time: number,
  digest: number,
  active: number,
  run: string | null,
  isProgram: number,
];

function matchesOf(index: MemoryIndex, view: ScopeView, query: Query, args: RecallArgs, withheld: string[]): Match[] {
  const { database } = index;
  const { sql, parameters } = conditionsOf(args, withheld);
  const columns = (score: string) => `json_array(id, ${score}, source, time, digest, active, run, role = 'program')`;
  if (query.kind === "scan") {
    const select = `SELECT id, name, offset, length, digest, ${columns("0")} AS found FROM entries WHERE source = ? AND searched${sql} ORDER BY position`;
    const test = (text: string): boolean =>
      query.patterns[query.needsAll ? "every" : "some"]((p) => text.search(p) >= 0);
    const rowsOf = (source: number) => database.all<Row & { found: string }>(select, source, ...parameters);
    return scan(index, view, rowsOf, test).map(({ found }) => JSON.parse(found));
  }
  const best = (from: string, score: string, given: Parameter[]): Match[] => {
    const order = `ORDER BY score DESC, time DESC, id DESC LIMIT ${MAX_CANDIDATES}`;
    const rows = `SELECT id, ${score} AS score, source, time, digest, active, run, role FROM ${from}${sql} ${order}`;
    // The driver returns one JSON text many times faster than the same data as rows.
    const json = database.value<string>(
      `SELECT json_group_array(${columns("score")}) FROM (${rows})`,
      ...given,
      ...parameters,
    );
    return JSON.parse(json ?? "[]");
  };
  const inView = "source IN (SELECT value FROM json_each(?))";
  const ids = (): string => JSON.stringify(view.sources.map(({ id }) => id));
  if (query.kind === "everything")
    return best(`entries WHERE ${inView}${filtersCalls(args) ? "" : " AND searched"}`, "0", [ids()]);
  const matching = "words CROSS JOIN entries ON id = words.rowid WHERE words MATCH ?";
  // Nearly all sources are in the global view, so it is cheaper to drop the others afterwards.
  if (view.scope === "global") return best(matching, SCORE, [query.expression]);
  return best(`${matching} AND ${inView}`, SCORE, [query.expression, ids()]);
}

/** Drops a run's matches where they only repeat the conversation that started the run. */
function withoutRepeatedRuns(index: MemoryIndex, matches: Match[], sources: Map<number, Source>): Match[] {
  const reported = new Set(matches.map(([, , , , , , run]) => run));
  const isInConversation = (run: string): boolean =>
    index.database
      .all<{ source: number }>("SELECT source FROM entries WHERE run = ?", run)
      .some(({ source }) => sources.has(source));
  return matches.filter(([, , source, , , , , isProgram]) => {
    const { kind, session } = sources.get(source) as Source;
    return kind !== "run" || !(reported.has(session) || (isProgram && isInConversation(session)));
  });
}

/** Returns `[id, score]` for each match, best first and then newest. Entries with `withheld` guards are left out. */
export function rank(
  index: MemoryIndex,
  view: ScopeView,
  query: Query,
  args: RecallArgs,
  withheld: string[],
): [number, number][] {
  const sources = new Map(view.sources.map((source) => [source.id, source]));
  const matches = matchesOf(index, view, query, args, withheld);
  const inView = matches.filter(([, , source]) => sources.has(source));
  const isShown = ([, , , , , active]: Match): boolean => args.branches === "all" || active === 1;
  const sourceOf = ([, , source]: Match): Source => sources.get(source) as Source;
  const isPreferred = (match: Match, other: Match): boolean =>
    isShown(match) === isShown(other) ? sourceOf(match).created < sourceOf(other).created : isShown(match);

  // A fork copies entries. Only one copy is kept: a shown one if there is any, from the oldest conversation.
  const originals = new Map<string, Match>();
  for (const match of withoutRepeatedRuns(index, inView, sources)) {
    const [id, , , time, digest] = match;
    const identity = `${digest} ${time} ${sourceOf(match).kind === "run" ? id : ""}`;
    const kept = originals.get(identity);
    if (!kept || isPreferred(match, kept)) originals.set(identity, match);
  }
  const shown: Match[] = [];
  for (const match of originals.values()) {
    if (isShown(match)) shown.push(match);
    else view.gaps.add("abandoned_branches", sourceOf(match).session);
  }
  if (filtersCalls(args))
    for (const { session, cutTraces } of view.sources) view.gaps.add("cut_traces", session, cutTraces);
  const dropped = Math.max(shown.length - MAX_HITS, matches.length === MAX_CANDIDATES ? 1 : 0);
  view.gaps.add("too_many_hits", undefined, dropped);
  return shown
    .sort(([idA, scoreA, , timeA], [idB, scoreB, , timeB]) => scoreB - scoreA || timeB - timeA || idB - idA)
    .slice(0, MAX_HITS)
    .map(([id, score]) => [id, Number(score.toPrecision(4))]);
}
