// The queries of a live view, which spans the workspaces of a project and follows the journal as it grows.
import type { Steps } from "../../platform/scheduler/steps.js";
import { type History, IS_MADE } from "./history.js";
import type { Entries, StoredRun, StoredStart } from "./records.js";

/** A search examines this many runs in one step. */
const RUNS_PER_STEP = 1000;
const ENTRIES_PER_STEP = 20;
/** Sorts after every run's id. */
const LAST_ID = "~";

/** GLOB stops at a NUL, so each becomes a space. Escaped backslashes are rewritten first, since "u0000" may follow one. */
const BODY = String.raw`iif(instr(body, '\u0000'), replace(replace(body, '\\', '\u005c'), '\u0000', ' '), body)`;
const SEARCHED_TEXT = `CASE kind WHEN 'start' THEN ${BODY} ->> 'code' WHEN 'end' THEN ${BODY} ->> 'text'
  ELSE replace(coalesce(body ->> 'writes', body ->> 'path', body ->> 'files'), workspace, '') END`;

export interface RunFilter {
  workspaces: readonly string[];
  /** Runs that count whatever their workspace. */
  ids: readonly string[];
  words: readonly string[];
  status?: StoredRun["status"];
  changed?: boolean;
  agent?: string;
}

export type LiveEntry = { [Kind in "calls" | "progress"]: { kind: Kind; body: Entries[Kind] } }["calls" | "progress"];

/** SQLite's LIKE ignores the case of ASCII letters only, so each letter becomes a class of GLOB's. */
function globFor(word: string): string {
  const parts = [...word].map((char) => {
    const cases = new Set([char, char.toLowerCase(), char.toUpperCase()].filter((one) => [...one].length === 1));
    return cases.size > 1 || "*?[".includes(char) ? `[${[...cases].join("")}]` : char;
  });
  return `*${parts.join("")}*`;
}

function conditionsOf({
  workspaces,
  ids,
  words,
  status,
  changed,
  agent,
}: RunFilter): [sql: string, ...values: string[]][] {
  const hasEntry = (condition: string): string => `EXISTS (SELECT 1 FROM entries WHERE run = id AND ${condition})`;
  const hasWord = hasEntry(`kind IN ('start', 'end', 'change', 'patch') AND ${SEARCHED_TEXT} GLOB ?`);
  // A unary plus stops SQLite from using that column's index, so it scans by id, which is the order wanted.
  const conditions: [string, ...string[]][] = [
    [
      "(+workspace IN (SELECT value FROM json_each(?)) OR +id IN (SELECT value FROM json_each(?)))",
      JSON.stringify(workspaces),
      JSON.stringify(ids),
    ],
  ];
  if (status) conditions.push(["status = ?", status === "interrupted" ? "running" : status]);
  if (changed) conditions.push([`(${hasEntry(IS_MADE)} OR ${hasEntry("kind = 'patch' AND body -> 'files' != '[]'")})`]);
  if (agent) conditions.push([hasEntry("kind = 'start' AND body ->> '$.agent.id' = ?"), agent]);
  for (const glob of words.map(globFor))
    conditions.push([`(id || ' ' || (brief ->> '$') GLOB ? OR ${hasWord})`, glob, glob]);
  return conditions;
}

export class JournalBrowser {
  constructor(private readonly history: History) {}

  /** Every workspace that has a run. Each step of the query skips all runs of one. */
  workspaces(): string[] {
    const sql = `WITH RECURSIVE found(path) AS (
      SELECT min(workspace) FROM runs
      UNION ALL SELECT (SELECT min(workspace) FROM runs WHERE workspace > path) FROM found WHERE path IS NOT NULL
    ) SELECT path FROM found WHERE path IS NOT NULL`;
    return this.history.journal.all<{ path: string }>(sql).map(({ path }) => path);
  }

  /** The runs whose end is not recorded, the interrupted ones included. */
  unfinished(): StoredRun[] {
    return this.history.runsWhere("status = 'running'");
  }

  /** The runs with an entry after `position`. */
  changedSince(position: number): StoredRun[] {
    return this.history.runsWhere("id IN (SELECT run FROM entries NOT INDEXED WHERE seq > ?)", position);
  }

  /** Returns up to `limit` runs that began before the run `before`, newest first. */
  *search(filter: RunFilter, limit: number, before = LAST_ID): Steps<StoredRun[]> {
    const conditions = conditionsOf(filter);
    const sql = `id < ? AND id >= ? AND ${conditions.map(([one]) => one).join(" AND ")} ORDER BY id DESC LIMIT ?`;
    const values = conditions.flatMap(([, ...rest]) => rest);
    const stepSql = `SELECT id FROM runs WHERE id < ? ORDER BY id DESC LIMIT 1 OFFSET ${RUNS_PER_STEP}`;
    const found: StoredRun[] = [];
    for (let to = before; to !== "" && found.length < limit; ) {
      const from = this.history.journal.all<{ id: string }>(stepSql, to)[0]?.id ?? "";
      const page = this.history.runsWhere(sql, to, from, ...values, limit);
      // Only its owner's lock tells a running run from an interrupted one.
      found.push(...page.filter(({ status }) => status === (filter.status ?? status)));
      to = page[limit - 1]?.id ?? from;
      yield;
    }
    return found.slice(0, limit);
  }

  agentOf(id: string): StoredStart["agent"] {
    const sql = "SELECT body -> 'agent' AS json FROM entries WHERE run = ? AND kind = 'start'";
    return JSON.parse(this.history.journal.all<{ json: string | null }>(sql, id)[0]?.json ?? "null") ?? undefined;
  }

  changeCount(id: string): number {
    const sql = "SELECT count(*) AS count FROM entries WHERE run = ? AND kind IN ('change', 'patch')";
    const [{ count } = { count: 0 }] = this.history.journal.all<{ count: number }>(sql, id);
    return count + this.history.unmade(id).size;
  }

  /** Returns a run's calls and progress in the order in which they were written, from after `after` up to `last`. */
  *liveEntries(id: string, after: number, last: number): Steps<LiveEntry[]> {
    const { journal } = this.history;
    const listSql = "SELECT seq FROM entries WHERE run = ? AND kind IN ('calls', 'progress') AND seq > ? AND seq <= ?";
    const readSql = "SELECT kind, body FROM entries WHERE seq IN (SELECT value FROM json_each(?)) ORDER BY seq";
    const all = journal.all<{ seq: number }>(`${listSql} ORDER BY seq`, id, after, last).map(({ seq }) => seq);
    const entries: LiveEntry[] = [];
    for (let at = 0; at < all.length; at += ENTRIES_PER_STEP) {
      const page = JSON.stringify(all.slice(at, at + ENTRIES_PER_STEP));
      for (const { kind, body } of journal.all<{ kind: LiveEntry["kind"]; body: string }>(readSql, page))
        entries.push({ kind, body: JSON.parse(body) });
      yield;
    }
    return entries;
  }
}
