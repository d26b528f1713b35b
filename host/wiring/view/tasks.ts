import { setTimeout as sleep } from "node:timers/promises";
import { FabricError } from "../../../guest-types/errors.js";
import type { HomePaths } from "../../../guest-types/host-services.js";
import { POLL_MS } from "../../../platform/async.js";
import { type PublishedTask, publishedTasks } from "../../../platform/tasks/published.js";
import { plainText } from "../../../platform/terminal-text.js";
import { clip } from "../../../platform/values/clip.js";
import type { TaskRow } from "./types.js";

const SHOWN_LINES = 40;
const COMMAND_CHARS = 2000;
const STOP_TIMEOUT_MS = 10_000;

/** The background commands that are running in a project, in any process. */
export class ProjectTasks {
  constructor(
    private readonly home: HomePaths,
    private readonly workspaces: () => string[],
  ) {}

  /** Oldest first. */
  list(): TaskRow[] {
    const rows = this.#running().map(({ info: { id, command, description, startedAt }, runId, tail }) => {
      const output = plainText(tail()).trimEnd().split("\n").slice(-SHOWN_LINES).join("\n");
      return { id, runId, command: clip(command, COMMAND_CHARS), description, startedAt, output };
    });
    return rows.sort((a, b) => a.startedAt - b.startedAt);
  }

  /** Resolves once the task has ended. */
  async stop(id: string): Promise<string> {
    const find = () => this.#running().find(({ info }) => info.id === id);
    const task = find();
    if (!task)
      throw new FabricError("unknown_task", `No task ${JSON.stringify(clip(id, 100))} is running in this project.`, {
        hint: "It may have ended already.",
      });
    task.requestStop();
    for (const until = Date.now() + STOP_TIMEOUT_MS; Date.now() < until; await sleep(POLL_MS))
      if (!find()) return `Task ${id} has been stopped.`;
    throw new FabricError("stop_failed", `Task ${id} was told to stop, and its process has not answered yet.`, {
      hint: "It stops as soon as that process goes on.",
    });
  }

  #running(): PublishedTask[] {
    return publishedTasks(this.home.owners).filter(({ workspace }) => this.workspaces().includes(workspace));
  }
}
