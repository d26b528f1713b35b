import type * as agent from "@earendil-works/pi-coding-agent";
import type * as tui from "@earendil-works/pi-tui";
import { escapeControls } from "../../platform/terminal.js";

/** The running Pi. The bundle imports only its types: importing its code would load a second Pi, or none. */
export interface PiHost {
  pi: agent.ExtensionAPI;
  agent: typeof agent;
  tui: typeof tui;
}

export function notify(ctx: agent.ExtensionContext, message: string, level: "info" | "warning" | "error"): void {
  if (ctx.hasUI) ctx.ui.notify(escapeControls(message), level);
  else console.error(escapeControls(message));
}

/** Restores the active tools after `register`, since registering a tool can activate others that were switched off. */
export function keepingActiveTools(pi: agent.ExtensionAPI, register: () => void): void {
  const active = pi.getActiveTools();
  register();
  pi.setActiveTools(active);
}
