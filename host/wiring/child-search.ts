import { existsSync, statSync } from "node:fs";
import { FabricError } from "../../guest-types/errors.js";
import type { Disclosure } from "../../guest-types/files/disclosure.js";
import type { CallView } from "../../guest-types/principal.js";
import { fileResource, pathOfResource } from "../../guest-types/resources.js";
import { searchedSecrets } from "../../platform/fs/glob/searched-secrets.js";
import { inSlices } from "../../platform/scheduler/time-slices.js";
import { credentialsFolder } from "../config/home.js";
import type { DisclosureChecks } from "../gate/external-call.js";

/** A closed place is Fabric's home, or a file of credentials. */
function holdsCredentials(path: string): boolean {
  return existsSync(credentialsFolder(path)) || statSync(path, { throwIfNoEntry: false })?.isFile() === true;
}

/** A child's own search tool cannot be made to skip files, so it needs approval for all that Fabric's would skip. */
export async function disclosedByOwnSearch(
  call: CallView,
  checks: DisclosureChecks,
  signal: AbortSignal,
): Promise<Disclosure[]> {
  const { pattern, glob } = Object(call.args);
  const root = pathOfResource(call.footprint.reads?.[0] ?? "");
  if (pattern === undefined || !root || !statSync(root, { throwIfNoEntry: false })?.isDirectory()) return [];
  const { closed, unapproved, withholds } = checks.searchFilter(root);
  if (call.ref === "pi.grep" && closed.some(holdsCredentials)) {
    const reason = `${root} holds tokens, keys or open questions, which no approval allows`;
    throw new FabricError("denied", `${call.ref} was denied: ${reason}.`, { hint: "Search a folder below it." });
  }
  const places = [...closed, ...unapproved];
  const mayReadSecrets = call.ref === "pi.find" || checks.mayDisclose({ kind: "secret", resource: "" });
  const secrets = mayReadSecrets
    ? []
    : await inSlices(searchedSecrets(root, glob ? `${glob}` : undefined, places), signal);
  return [...secrets.filter(withholds), ...places].flatMap((path) => checks.disclosedByReading(fileResource(path)));
}
