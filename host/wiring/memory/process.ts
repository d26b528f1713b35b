// The entry point of the process that keeps the memory index, and of its second thread.
import { isMainThread } from "node:worker_threads";
import { piFiles } from "../../../providers/memory/pi/files.js";
import { serve } from "../../../providers/memory/serve.js";
import { serveReadAhead } from "../../../providers/memory/store/read-ahead.js";
import { JournalBackend } from "./journal-backend.js";

if (isMainThread) {
  const [indexFile, journalFile] = process.argv.slice(2) as [string, string];
  serve(indexFile, [piFiles, new JournalBackend(journalFile)]);
} else serveReadAhead(piFiles);
