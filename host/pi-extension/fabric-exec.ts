// The one file that Pi transpiles, and so the only one in which these imports give the running Pi's own modules.
// Pi shows its name as the extension's.
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import * as agent from "@earendil-works/pi-coding-agent";
import * as tui from "@earendil-works/pi-tui";

export default async function (pi: agent.ExtensionAPI): Promise<void> {
  const root = fileURLToPath(new URL("../..", import.meta.url));
  const bundle = `${root}dist/pi.js`;
  if (existsSync(bundle) && existsSync(`${root}dist/skills`))
    return (await import(bundle)).activate({ pi, agent, tui });
  const advice = `fabric-exec is not built, so fabric_exec is missing. Run \`npm install\` in ${root}, then restart Pi.`;
  pi.on("session_start", (_, ctx) => (ctx.hasUI ? ctx.ui.notify(advice, "error") : console.error(advice)));
}
