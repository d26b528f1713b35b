// The index's process. It is synchronous throughout: the host asks one thing at a time, and cancels by killing it.
import { errorCode, errorMessage, FabricError, toErrorData } from "../../guest-types/errors.js";
import { expand, startWalk } from "./expand.js";
import { Clearance } from "./guards.js";
import type { Origin } from "./origin.js";
import type { Answer, Request, Response } from "./protocol.js";
import { recall } from "./recall.js";
import { listSessions } from "./sessions.js";
import { IndexDatabase, OutdatedIndex } from "./store/database.js";
import { MemoryIndex, SourceChanged } from "./store/memory-index.js";
import { scrubStep } from "./store/merging.js";

const MOST_REREADS = 20;
/** How long an answer waits for removed words to be wiped. The rest is done between requests. */
const SCRUB_MS = 300;
const DAMAGE = /malformed|corrupt|not a database|no such (?:table|column)|already exists|vtable|fts5|unsupported file/i;

function isDamage(error: unknown): boolean {
  if (error instanceof FabricError) return false;
  return (
    error instanceof OutdatedIndex ||
    error instanceof SyntaxError ||
    DAMAGE.test(`${errorCode(error)} ${errorMessage(error)}`)
  );
}

function dispatch(library: MemoryIndex, { standpoint, ...question }: Request): Answer {
  if (question.action === "sessions") return { result: listSessions(library, standpoint, question.args), guards: [] };
  const clearance = new Clearance(standpoint.verdicts, question.args.withheld === true);
  const result =
    question.action === "recall"
      ? recall(library, standpoint, question.args, clearance)
      : (question.action === "walk" ? startWalk : expand)(library, standpoint, question.args, clearance);
  return { result, guards: [...clearance.used] };
}

export function serve(indexFile: string, origins: Origin[]): void {
  const host = process.ppid;
  let library: MemoryIndex | undefined;

  const send = (response: Response): void => {
    if (process.ppid !== host) process.exit();
    process.send?.(response);
  };

  function attempt(request: Request): unknown {
    if (!library?.database.isCurrent) {
      library?.database.close();
      library = new MemoryIndex(new IndexDatabase(indexFile), origins, (progress) => send({ progress }));
      library.database.initialize();
    }
    const value = dispatch(library, request);
    for (const until = Date.now() + SCRUB_MS; Date.now() < until && scrubStep(library.database); );
    return value;
  }

  function answer(request: Request): unknown {
    for (let rereads = 0, isRebuilt = false; ; ) {
      try {
        return attempt(request);
      } catch (error) {
        if (error instanceof FabricError && error.code !== "index_unavailable") throw error;
        if (error instanceof SourceChanged) {
          if (++rereads <= MOST_REREADS) continue;
          throw new FabricError("sources_changing", "Files were rewritten faster than they could be read. Try again.");
        }
        const mayRebuild = !isRebuilt && (isDamage(error) || library?.database.isCurrent === false);
        library?.database[mayRebuild ? "discard" : "close"]();
        library = undefined;
        isRebuilt = true;
        if (!mayRebuild)
          throw new FabricError("index_unavailable", `The index ${indexFile} cannot be used: ${errorMessage(error)}`);
      }
    }
  }

  function scrubWhileIdle(): void {
    try {
      if (library && scrubStep(library.database)) idle.refresh();
    } catch {
      // The next request meets the same fault, and has somebody to tell.
    }
  }
  const idle = setTimeout(scrubWhileIdle, 20).unref();

  process.on("message", (request: Request) => {
    try {
      send({ value: answer(request) });
    } catch (error) {
      send({ error: toErrorData(error) });
    }
    idle.refresh();
  });
  // Ctrl-C reaches the whole process group, and what it means is the host's to decide.
  process.on("SIGINT", () => {});
}
