// The index process. It is synchronous throughout: the host sends one request at a time, and cancels by killing it.

import { errorCode, errorMessage, FabricError, toErrorData } from "../../guest-types/errors.js";
import { messageIn } from "../../platform/declarations/wording.js";
import type { Backend } from "./backend.js";
import { expand, walkArgs } from "./expand.js";
import { GuardCheck } from "./guards.js";
import type { ActionResult, Request, Response } from "./protocol.js";
import { recall } from "./recall.js";
import { listSessions } from "./sessions.js";
import { IndexDatabase, OutdatedIndex } from "./store/database.js";
import { MemoryIndex, SourceChanged } from "./store/memory-index.js";
import { scrubStep } from "./store/merging.js";

const MAX_REREADS = 20;
/** A response waits this long for deleted words to be erased from the file. The rest is erased between requests. */
const SCRUB_MS = 300;
/** SQLite gives most of these faults the general code SQLITE_ERROR, so only the message tells them from others. */
const CORRUPTION =
  /malformed|corrupt|not a database|no such (?:table|column)|already exists|vtable|fts5|unsupported file/i;

function isCorruption(error: unknown): boolean {
  if (error instanceof FabricError) return false;
  return (
    error instanceof OutdatedIndex ||
    error instanceof SyntaxError ||
    CORRUPTION.test(`${errorCode(error)} ${errorMessage(error)}`)
  );
}

function dispatch(index: MemoryIndex, { context, ...request }: Request): ActionResult {
  if (request.action === "sessions") return { result: listSessions(index, context, request.args), guards: [] };
  const guardCheck = new GuardCheck(context.verdicts, request.args.withheld === true);
  if (request.action === "walk") request.args = walkArgs(request.args);
  const result =
    request.action === "recall"
      ? recall(index, context, request.args, guardCheck)
      : expand(index, context, request.args, guardCheck);
  return { result, guards: [...guardCheck.used] };
}

export function serve(indexFile: string, backends: Backend[]): void {
  const hostPid = process.ppid;
  let index: MemoryIndex | undefined;

  const send = (response: Response): void => {
    if (process.ppid !== hostPid) process.exit();
    process.send?.(response);
  };

  function attempt(request: Request): unknown {
    if (!index?.database.isCurrent) {
      index?.database.close();
      index = new MemoryIndex(new IndexDatabase(indexFile), backends, (progress) => send({ progress }));
      index.database.initialize();
    }
    const value = dispatch(index, request);
    const until = Date.now() + SCRUB_MS;
    while (Date.now() < until) if (!scrubStep(index.database)) break;
    return value;
  }

  function attemptWithRecovery(request: Request): unknown {
    for (let rereads = 0, isRebuilt = false; ; ) {
      try {
        return attempt(request);
      } catch (error) {
        if (error instanceof FabricError && error.code !== "index_unavailable") throw error;
        if (error instanceof SourceChanged) {
          if (++rereads <= MAX_REREADS) continue;
          throw new FabricError("sources_changing", "Files were rewritten faster than they could be read. Try again.");
        }
        const mayRebuild = !isRebuilt && (isCorruption(error) || index?.database.isCurrent === false);
        if (mayRebuild) index?.database.discard();
        else index?.database.close();
        index = undefined;
        isRebuilt = true;
        if (!mayRebuild)
          throw new FabricError("index_unavailable", `The index ${indexFile} cannot be used: ${errorMessage(error)}`);
      }
    }
  }

  function scrubWhileIdle(): void {
    try {
      if (index && scrubStep(index.database)) idle.refresh();
    } catch {
      // The next request gets the same error, and reports it.
    }
  }
  const idle = setTimeout(scrubWhileIdle, 20).unref();

  process.on("message", (request: Request) => {
    try {
      send({ value: attemptWithRecovery(request) });
    } catch (error) {
      send({ error: { ...toErrorData(error), message: messageIn(request.context.kernel, error) } });
    }
    idle.refresh();
  });
  // Ctrl-C reaches the whole process group. Only the host decides what to do about it.
  process.on("SIGINT", () => {});
}
