import { FabricError } from "../../guest-types/errors.js";
import { callAction } from "./calls.js";
import { task, type Watch } from "./promises.js";

interface Chunk {
  text: string;
  textRange: { start: number; end: number; total: number; complete: boolean };
}

interface Page {
  entries: Chunk[];
  next: { ref: string; args: unknown } | null;
  error?: unknown;
}

interface Walked {
  visited: number;
  stopped: boolean;
  error?: unknown;
}

type Visitor = (entry: Chunk, index: number) => unknown;

async function visitAll(path: string, args: unknown[], visit: Visitor, watch: Watch): Promise<Walked> {
  let visited = 0;
  let chunks: Chunk[] = [];
  for (let asked = callAction(path, args); ; ) {
    const { entries, next, error } = (await watch.on(asked)) as Page;
    if (error) return { visited, stopped: false, error };
    for (const chunk of entries) {
      chunks.push(chunk);
      const { end, total } = chunk.textRange;
      if (end < total) continue;
      const text = chunks.map((part) => part.text).join("");
      const entry = { ...chunks[0], text, textRange: { start: 0, end, total, complete: true } };
      chunks = [];
      if ((await watch.on(visit(entry, visited++))) === false) return { visited, stopped: true };
    }
    if (!next) return { visited, stopped: false };
    asked = callAction(next.ref, [next.args]);
  }
}

/** The guest loop "pages": the host gives pages of chunks, and the visitor gets whole entries. */
export function visitPages(path: string, args: unknown[]): Promise<Walked> {
  const visit = args.at(-1);
  return task(async (watch) => {
    if (typeof visit === "function") return visitAll(path, args.slice(0, -1), visit as Visitor, watch);
    throw new FabricError("invalid_arguments", `The last argument of ${path} must be a function.`, {
      hint: `Write ${path}({ session }, async (entry, index) => { … }).`,
    });
  });
}
