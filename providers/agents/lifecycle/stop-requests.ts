// Only the process that runs a child can end it. Another process asks by creating an empty file named after the child's id.

import { rmSync, writeFileSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import type { HomePaths } from "../../../guest-types/host-services.js";

const FOLDER = "stopping";
const STOP_POLL_MS = 250;

export class StopRequests {
  #polling: NodeJS.Timeout | undefined;

  constructor(
    private readonly home: HomePaths,
    private readonly onRequest: (id: string) => void,
  ) {}

  post(id: string): void {
    writeFileSync(join(this.home.folder(FOLDER), id), "", { mode: 0o600 });
  }

  withdraw(id: string): void {
    rmSync(join(this.home.path, FOLDER, id), { force: true });
  }

  listen(isEnabled: boolean): void {
    if (isEnabled) this.#polling ??= setInterval(() => this.#poll(), STOP_POLL_MS).unref();
    else {
      clearInterval(this.#polling);
      this.#polling = undefined;
    }
  }

  async #poll(): Promise<void> {
    for (const id of await readdir(join(this.home.path, FOLDER)).catch(() => [])) this.onRequest(id);
  }
}
