import { FabricError } from "../../../guest-types/errors.js";
import type { Interpreter, Interpreters, PythonOptions } from "../interpreter.js";

export class PyodideInterpreters implements Interpreters {
  constructor(readonly options: PythonOptions) {}

  warm(): void {}

  async acquire(): Promise<Interpreter> {
    throw new FabricError("unsupported", 'Python runs only with executor.runtime "native".');
  }

  async close(): Promise<void> {}
}
