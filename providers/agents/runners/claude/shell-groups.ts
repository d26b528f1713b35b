import { readFileSync, watch, writeFileSync } from "node:fs";
import { join } from "node:path";
import { shellWord } from "../../../../platform/values/shell-word.js";

/** Claude Code runs each command in its own process group and leaves jobs running, so each appends its id to a file. */
export class ShellGroups {
  readonly #file: string;
  #seen = 0;

  constructor(
    folder: string,
    private readonly adopt: (groupId: number) => void,
    signal: AbortSignal,
  ) {
    this.#file = join(folder, "groups");
    writeFileSync(this.#file, "", { mode: 0o600 });
    watch(this.#file, { signal, persistent: false }, () => this.collect()).on("error", () => {});
  }

  wrapCommand(command: unknown): string {
    return `echo $$ >> ${shellWord(this.#file)}; ${command}`;
  }

  collect(): void {
    try {
      const lines = readFileSync(this.#file, "latin1").split("\n").slice(0, -1);
      for (const line of lines.slice(this.#seen)) this.adopt(Number(line));
      this.#seen = lines.length;
    } catch {
      // The child's folder has been removed, so the child has ended.
    }
  }
}
