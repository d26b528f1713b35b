import { createInterface } from "node:readline";
import type { Command } from "commander";
import { propertyName } from "../../../guest-types/declarations/property-name.js";
import { errorCode, errorMessage, FabricError } from "../../../guest-types/errors.js";
import { openBrowser } from "../../../platform/open-browser.js";
import { escapeControls } from "../../../platform/terminal.js";
import { oneLine } from "../../../platform/values/clip.js";
import { suggestName } from "../../../platform/values/nearest-name.js";
import type { Endpoint, HttpTarget } from "../../../providers/mcp/endpoint.js";
import type { OAuthSettings } from "../../../providers/mcp/settings.js";
import { credentialsFolder, Home } from "../../config/home.js";
import { loadConfig } from "../../config/load.js";
import { readMcpFile, type ServerEntry } from "../../config/mcp-file.js";
import { ASSETS } from "../../wiring/fabric.js";
import { withWorkspace } from "../options.js";
import { notify, printErr, printOut, usageError } from "../terminal.js";

type Flags = { cwd?: string; browser?: boolean };

/** Finds a server as a Fabric does, so an untrusted project's servers are not among them. */
async function httpServer(
  name: string,
  cwd?: string,
): Promise<Endpoint & { target: HttpTarget; oauth: OAuthSettings }> {
  const home = new Home({ cwd });
  const { config, serverFolders, notices } = loadConfig(home, {});
  for (const notice of notices) notify(notice);
  const { servers } = config.mcp;
  const entries = [
    ...Object.entries(servers).map(([key, settings]): [string, ServerEntry] => [key, { settings }]),
    ...readMcpFile(home, { assets: ASSETS, configured: servers }, notify),
  ];
  const found =
    entries.find(([key]) => key === name) ?? entries.find(([key]) => propertyName(key) === propertyName(name));
  if (!found) {
    const names = entries.map(([key]) => key);
    const advice = names.length > 0 ? suggestName(name, names, "The servers are") : "Add it to mcp.servers.";
    throw usageError(`No MCP server is named "${name}". ${advice}`);
  }
  const [key, entry] = found;
  if ("fault" in entry) throw usageError(`The server "${key}" ${entry.fault}.`);
  if (!entry.settings.url)
    throw usageError(`The server "${key}" has no \`url\`, and only HTTP servers have a sign-in.`);
  const { resolveEndpoint } = await import("../../../providers/mcp/endpoint.js");
  const place = {
    workspace: serverFolders.get(key) ?? home.workspace,
    credentialsFolder: credentialsFolder(home.path),
  };
  const endpoint = resolveEndpoint(key, entry.settings, place);
  return { ...endpoint, target: endpoint.target as HttpTarget, oauth: entry.settings.oauth ?? {} };
}

async function loginCommand(name: string, { cwd, browser }: Flags): Promise<void> {
  const { target, oauth, expand, redact } = await httpServer(name, cwd);
  if (target.hasCredentials)
    throw usageError(`The server "${name}" has credentials in its \`headers\` or \`url\`. Remove them to sign in.`);
  const { clientId, clientSecret } = oauth;
  const settings = {
    ...oauth,
    clientId: clientId && expand(clientId),
    clientSecret: clientSecret && expand(clientSecret),
  };
  const { login } = await import("../../../providers/mcp/oauth/login.js");
  await login(target, settings, (url, accept) => {
    printErr(`To sign in to ${target.url.origin}, open this address:\n\n${url.href}\n`);
    printErr("If the browser is on another machine, its last page will not load. Paste that page's address here.");
    createInterface({ input: process.stdin }).on("line", (line) => {
      if (line.trim() && !accept(line)) printErr("That address is not from this sign-in. Paste the whole of it.");
    });
    if (browser && process.stderr.isTTY) openBrowser(url);
  })
    .catch((error) => {
      const reason = oneLine(redact(errorMessage(error) || errorCode(error)), 500);
      const code = errorCode(error) === "invalid_config" ? "invalid_config" : "mcp_unavailable";
      throw new FabricError(code, `Could not sign in to ${name}: ${reason}`);
    })
    .finally(() => process.stdin.destroy());
  printOut(escapeControls(`Signed in to ${name}.`));
}

async function logoutCommand(name: string, { cwd }: Flags): Promise<void> {
  const { target } = await httpServer(name, cwd);
  const { logout } = await import("../../../providers/mcp/oauth/login.js");
  printOut(escapeControls((await logout(target)) ? `Signed out of ${name}.` : `You were not signed in to ${name}.`));
}

/** `mcp` has a `--cwd` of its own, which takes the value wherever it stands. */
export function addLoginCommands(mcp: Command): void {
  withWorkspace(mcp.command("login <name>").description("sign in to an MCP server with OAuth"))
    .option("--no-browser", "only print the address")
    .action((name, _, command) => loginCommand(name, command.optsWithGlobals()));
  withWorkspace(mcp.command("logout <name>").description("remove the tokens for an MCP server")).action(
    (name, _, command) => logoutCommand(name, command.optsWithGlobals()),
  );
}
