import { FabricError } from "../../guest-types/errors.js";
import type { HomePaths } from "../../guest-types/host-services.js";
import type { Language, Prepared, Refusal } from "../language.js";

export interface PythonOptions {
  assets: string;
  home: Pick<HomePaths, "path" | "workspace" | "folder">;
  runtime: string;
  memoryLimitBytes: number;
  checkTimeoutMs(): number;
}

export class Python implements Language {
  constructor(readonly options: PythonOptions) {}

  warm(): void {}

  async prepare(): Promise<Prepared | Refusal> {
    throw new FabricError("unsupported", "Python programs cannot run yet.");
  }

  async close(): Promise<void> {}
}
