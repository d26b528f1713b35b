import { FabricError } from "../../guest-types/errors.js";
import type { Language, Position, Prepared, Program, Refusal } from "../language.js";
import { checkContext, columnAt, judge } from "./check.js";
import { Connection } from "./connection.js";
import type { Interpreters, PythonOptions } from "./interpreter.js";
import type { PythonFailure } from "./messages.js";

const REHEARSAL = `import json
found = await tools.search("a", limit=1)
return {"names": [f"{one}" for one in found if one]}`;

function locate(code: string, { line, byteColumn = 0 }: PythonFailure): Position | undefined {
  if (line === undefined) return undefined;
  const text = code.split(/\r\n?|\n/)[line - 1];
  if (text === undefined) return undefined;
  return { line, column: columnAt(text, byteColumn) };
}

/** Python on one runtime. A program is checked by the interpreter that then runs it. */
export class Python implements Language {
  #interpreters: Promise<Interpreters> | undefined;

  constructor(private readonly options: PythonOptions) {}

  /** A failure is reported by `prepare`. */
  warm(): void {
    this.#load()
      .then((interpreters) => interpreters.warm())
      .catch(() => {});
  }

  /** V8 compiles each function of the interpreter when it is first used. A native interpreter serves only one program. */
  async rehearse(prepare: (code: string) => Promise<unknown>): Promise<void> {
    if (this.options.runtime !== "native") await prepare(REHEARSAL);
  }

  async prepare(program: Program, onEnd?: (release: () => void) => void): Promise<Prepared | Refusal> {
    const connection = new Connection(program, this.options.memoryLimitBytes);
    const waiting = new AbortController();
    onEnd?.(() => {
      waiting.abort();
      connection.release();
    });
    let willRun = false;
    try {
      const interpreter = await (await this.#load()).acquire(connection, waiting.signal);
      connection.check(interpreter, checkContext(program, this.options.runtime !== "native"));
      const result = await this.#verdict(connection, program);
      willRun = "start" in result && onEnd !== undefined;
      return result;
    } finally {
      if (!willRun) connection.release();
    }
  }

  async close(): Promise<void> {
    await (await this.#interpreters)?.close();
  }

  async #verdict(connection: Connection, program: Program): Promise<Prepared | Refusal> {
    const limitMs = this.options.checkTimeoutMs();
    const message = `The check did not finish in ${limitMs} ms (executor.checkTimeoutMs). Send a shorter program.`;
    const timer = setTimeout(() => connection.onFailure({ code: "check_timeout", message }), limitMs);
    const checked = await connection.checked;
    clearTimeout(timer);
    if (!("kind" in checked)) throw new FabricError(checked.code, checked.message);
    const verdict = judge(checked.analysis, program);
    if ("problems" in verdict) return verdict;
    if (checked.syntax) return { code: "syntax_error", problems: [checked.syntax] };
    return {
      readsProperty: verdict.readsProperty,
      start: (listener) => connection.start(listener),
      locate: (failure) => locate(program.code, failure),
    };
  }

  #load(): Promise<Interpreters> {
    const { options } = this;
    this.#interpreters ??=
      options.runtime === "native"
        ? import("./cpython.js").then(({ CPythonInterpreters }) => new CPythonInterpreters(options))
        : import("./pyodide/interpreters.js").then(({ PyodideInterpreters }) => new PyodideInterpreters(options));
    return this.#interpreters;
  }
}
