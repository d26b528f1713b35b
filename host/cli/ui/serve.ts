import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { rmSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { pathToFileURL } from "node:url";
import { toErrorData } from "../../../guest-types/errors.js";
import { openBrowser } from "../../../platform/open-browser.js";
import { reportToParent } from "../../../platform/process/start-report.js";
import { tryOr } from "../../../platform/try-or.js";
import { credentialsFolder, Home } from "../../config/home.js";
import { serveView } from "../../ui/server.js";
import { ProjectView } from "../../wiring/view/project-view.js";
import { startDetached } from "../detach.js";
import { fabricOptions } from "../options.js";
import { notify, printErr, printOut } from "../terminal.js";
import type { UiFlags } from "./command.js";

const QUESTION_CHECK_MS = 500;

/** Other processes can read a command's arguments, so the browser is given a private file that leads to the address. */
function writeRedirect(home: Home, address: URL): string {
  const folder = home.folder(relative(home.path, credentialsFolder(home.path)), "addresses");
  const file = join(folder, `${randomUUID()}.html`);
  const page = `<!doctype html><meta http-equiv="refresh" content="0;url=${address}"><a href="${address}">The live view</a>`;
  writeFileSync(file, page, { mode: 0o600 });
  return file;
}

/** Prints each new question in the terminal, since its run waits and the page may be closed. */
function announceQuestions(view: ProjectView): NodeJS.Timeout {
  let known = new Set<string>();
  return setInterval(() => {
    const questions = tryOr(() => view.questions.list(), []);
    for (const { id, runId, title } of questions) if (!known.has(id)) notify(`Run ${runId} asks: ${title}`);
    known = new Set(questions.map(({ id }) => id));
  }, QUESTION_CHECK_MS);
}

async function serve({ cwd, port, open, ...flags }: UiFlags, stopped: Promise<unknown>): Promise<void> {
  const view = await ProjectView.open({ cwd, config: fabricOptions(flags).config, onNotice: notify });
  const timer = announceQuestions(view);
  let redirect: string | undefined;
  try {
    const server = await serveView(view, port, startDetached);
    printOut(server.address.href);
    printErr("The live view is open at this address. Whoever has it can act as you. Ctrl-C closes it.");
    const show = (): void => {
      redirect ??= writeRedirect(new Home({ cwd }), server.address);
      openBrowser(pathToFileURL(redirect));
    };
    if (open) show();
    process.on("message", show);
    reportToParent({ value: server.address.href });
    await stopped;
    await server.close();
  } finally {
    clearInterval(timer);
    if (redirect) rmSync(redirect, { force: true });
    await view.close();
  }
}

/**
 * Serves until it is interrupted. With an IPC channel, as from Pi, it also reports there, opens the browser at each message,
 * and ends with its parent.
 */
export async function serveUi(flags: UiFlags): Promise<void> {
  const stopped = Promise.race(["SIGINT", "SIGTERM", "SIGHUP", "disconnect"].map((name) => once(process, name)));
  try {
    await serve(flags, stopped);
  } catch (error) {
    reportToParent({ error: toErrorData(error) });
    throw error;
  } finally {
    process.channel?.unref();
  }
}
