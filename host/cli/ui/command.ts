import { type Command, InvalidArgumentError } from "commander";
import { type FabricFlags, withTemporal, withWorkspace } from "../options.js";

export interface UiFlags extends FabricFlags {
  port: number;
  open: boolean;
}

function portNumber(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("It must be a whole number from 0 to 65535.");
}

export function withUiFlags(command: Command): Command {
  return withTemporal(withWorkspace(command))
    .option("--port <n>", "the port on 127.0.0.1; 0 picks a free one", portNumber, 0)
    .option("--no-open", "only print the address");
}

export async function uiCommand(flags: UiFlags): Promise<void> {
  await (await import("./serve.js")).serveUi(flags);
}
