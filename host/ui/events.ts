// Tells the open pages of each change, as server-sent events. With no page open, nothing is read.
import type { ServerResponse } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { POLL_MS } from "../../platform/async.js";
import type { ProjectView } from "../wiring/view/project-view.js";
import type { Events } from "./api.js";

type Versions = Awaited<ReturnType<ProjectView["versions"]>>;

/** What each page was last sent. */
type Sent = Partial<Versions> & { now?: string };

const RECONNECT_MS = 1000;

function send(page: ServerResponse, event: keyof Events, json: string): void {
  page.write(`event: ${event}\ndata: ${json}\n\n`);
}

export class EventStream {
  readonly #pages = new Map<ServerResponse, Sent>();
  #polling: Promise<void> | undefined;

  constructor(private readonly view: ProjectView) {}

  add(page: ServerResponse): void {
    page.writeHead(200, { "content-type": "text/event-stream" }).write(`retry: ${RECONNECT_MS}\n\n`);
    this.#pages.set(page, {});
    page.on("close", () => this.#pages.delete(page));
    this.#polling ??= this.#poll();
  }

  async close(): Promise<void> {
    this.#pages.clear();
    await this.#polling;
  }

  async #poll(): Promise<void> {
    do {
      const now = JSON.stringify(await this.view.now());
      const versions = await this.view.versions();
      for (const [page, sent] of this.#pages) {
        // A page that has stopped reading gets only the latest state, once it reads again.
        if (page.writableNeedDrain) continue;
        if (now !== sent.now) send(page, "now", now);
        const changed: Events["changed"] = {
          runs: versions.runs !== sent.runs,
          agents: versions.agents !== sent.agents,
        };
        if (changed.runs || changed.agents) send(page, "changed", JSON.stringify(changed));
        this.#pages.set(page, { ...versions, now });
      }
      await sleep(POLL_MS);
    } while (this.#pages.size > 0);
    this.#polling = undefined;
  }
}
