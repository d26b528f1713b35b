// Scores shift whenever any file grows, so a ranking with several pages is saved, and later pages are read from it.
import { createHash } from "node:crypto";
import { FabricError } from "../../../guest-types/errors.js";
import type { Gap } from "../outputs.js";
import type { IndexDatabase } from "../store/database.js";

const MAX_RANKINGS = 200;

export interface Ranking {
  /** A hash of the search arguments and the workspace. */
  question: string;
  hits: [id: number, score: number][];
  gaps: Gap[];
}

export function hashOf(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("base64url").slice(0, 16);
}

/** Returns the token that names the saved ranking. */
export function saveRanking(database: IndexDatabase, ranking: Ranking): string {
  const token = hashOf(ranking);
  if (database.value("SELECT 1 FROM rankings WHERE token = ?", token)) return token;
  database.write(() => {
    database.run("INSERT OR IGNORE INTO rankings (token, body) VALUES (?, ?)", token, JSON.stringify(ranking));
    database.run(`DELETE FROM rankings WHERE id <= (SELECT max(id) FROM rankings) - ${MAX_RANKINGS}`);
  });
  return token;
}

export function loadRanking(database: IndexDatabase, token: string, question: string): Ranking {
  const body = database.value<string>("SELECT body FROM rankings WHERE token = ?", token);
  const ranking: Ranking | undefined = body && JSON.parse(body);
  if (ranking?.question === question) return ranking;
  throw new FabricError("stale_pointer", "This cursor has expired, or belongs to another search.", {
    hint: "Search again without it.",
  });
}
