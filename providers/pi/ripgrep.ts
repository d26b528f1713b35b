import { spawn } from "node:child_process";
import { availableParallelism } from "node:os";
import { rgPath } from "@vscode/ripgrep";
import pLimit from "p-limit";
import { FabricError } from "../../guest-types/errors.js";
import { LIMITS } from "../../guest-types/limits.js";
import { valueTooLarge } from "../../guest-types/plain-value.js";

const searches = pLimit(availableParallelism() * 2);
const OUTPUT_FORMAT = [
  "--no-config",
  "--no-messages",
  "--color=never",
  "--no-heading",
  "--with-filename",
  "--null",
  "--line-number",
  "--no-context-separator",
];

export interface Hit {
  file: string;
  line: number;
  isMatch: boolean;
  text: string;
}

export interface Search {
  args: string[];
  cwd: string;
  keeps(file: string): boolean;
  /** The search stops at the first match beyond this many. */
  limit: number;
  signal: AbortSignal;
}

function parseHit(row: string): Hit | undefined {
  const fileEnd = row.indexOf("\0");
  // A row without a file is a remark about a binary file.
  const place = fileEnd < 0 ? null : /^(\d+)([:-])/.exec(row.slice(fileEnd + 1, fileEnd + 24));
  if (!place) return undefined;
  const file = row.slice(row.startsWith("./") ? 2 : 0, fileEnd);
  return {
    file,
    line: Number(place[1]),
    isMatch: place[2] === ":",
    text: row.slice(fileEnd + 1 + place[0].length).replace(/\r$/, ""),
  };
}

/** Gives the hits in the order found. If `overflowed`, the last is the match beyond the limit. */
export function ripgrep({ args, cwd, keeps, limit, signal }: Search): Promise<{ hits: Hit[]; overflowed: boolean }> {
  return searches(
    () =>
      new Promise((resolve, reject) => {
        signal.throwIfAborted();
        const child = spawn(rgPath, [...OUTPUT_FORMAT, "--path-separator=/", ...args], {
          cwd,
          signal,
          stdio: ["ignore", "pipe", "pipe"],
          windowsHide: true,
        });
        const hits: Hit[] = [];
        let [matches, chars, partial, complaint] = [0, 0, "", ""];
        const stop = (): void => {
          child.kill("SIGKILL");
          child.stdout.destroy();
        };
        child.stderr.setEncoding("utf8").on("data", (text: string) => {
          complaint += text;
        });
        child.stdout.setEncoding("utf8").on("data", (text: string) => {
          const rows = text.split("\n");
          rows[0] = partial + rows[0];
          partial = rows.pop() as string;
          for (const hit of rows.map(parseHit)) {
            if (!hit || matches > limit || !keeps(hit.file)) continue;
            hits.push(hit);
            chars += hit.file.length + hit.text.length + 8;
            if (hit.isMatch) matches++;
          }
          if (chars + partial.length > LIMITS.valueBytes) reject(valueTooLarge());
          else if (matches > limit) resolve({ hits, overflowed: true });
          else return;
          stop();
        });
        child.on("error", reject).on("close", (code) => {
          // Status 2 with nothing said means only that some file could not be read.
          if (code === null || (code > 1 && complaint !== "")) {
            const hint = complaint.includes("regex") ? "For plain text, pass `literal: true`." : undefined;
            reject(
              new FabricError("search_failed", complaint.split("\n\nConsider")[0]?.trim() || "ripgrep was killed.", {
                hint,
              }),
            );
          } else resolve({ hits, overflowed: false });
        });
      }),
  );
}
