import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { TOOL_NAME } from "../../guest-types/tool-name.js";
import { notify } from "./pi-host.js";

/** Gives Pi its own tools back while Fabric cannot run, unless the config restricts them or cannot be read. */
export class Fallback {
  isOn = false;

  /** Tells the user, and gives the same sentence for the model. */
  async begin(ctx: ExtensionContext, reason: string): Promise<string> {
    this.isOn = await import("./restrictions.js").then(({ restrictsTools }) => !restrictsTools(ctx)).catch(() => false);
    const result = this.isOn
      ? "Pi's own tools can be called instead."
      : "Pi's own tools stay off, since Fabric's config restricts them or cannot be read.";
    notify(ctx, `${TOOL_NAME} cannot run: ${reason}\n${result}`, "error");
    return result;
  }
}
