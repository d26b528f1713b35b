import { type GuardCheck, SECRET, splitGuards } from "../guards.js";
import type { ScopeView } from "../scope.js";
import type { IndexDatabase } from "../store/database.js";

/**
 * Returns the values of `guards` whose entries a search must leave out, and reports those entries as gaps. The gaps do not
 * depend on the query, since a count of matches would leak the text.
 */
export function withheldGuards(
  database: IndexDatabase,
  { sources, gaps }: ScopeView,
  guardCheck: GuardCheck,
): string[] {
  const all = [...new Set(sources.flatMap(({ guards }) => guards))];
  guardCheck.requireVerdicts(all);
  const isSecret = (joined: string): boolean => splitGuards(joined).includes(SECRET);
  const withheld = all.filter((joined) => !guardCheck.allows(joined));
  if (guardCheck.includesWithheld) for (const joined of all) if (!isSecret(joined)) guardCheck.use(joined);
  const reported = new Set([...withheld, ...all.filter(isSecret)]);
  const affected = new Map(
    sources.filter(({ guards }) => guards.some((one) => reported.has(one))).map((one) => [one.id, one]),
  );
  if (affected.size === 0) return withheld;
  const rows = database.all<{ source: number; guards: string; name: string; count: number }>(
    `SELECT source, guards, name, min(position), count(*) AS count FROM entries INDEXED BY entries_by_guards
     WHERE guards IS NOT NULL AND guards IN (SELECT value FROM json_each(?)) GROUP BY guards, source ORDER BY source DESC`,
    JSON.stringify([...reported]),
  );
  for (const { source, guards, name, count } of rows) {
    const session = affected.get(source)?.session;
    if (session) gaps.add(isSecret(guards) ? "secret_files" : "withheld", `${session} ${name}`, count);
  }
  return withheld;
}
