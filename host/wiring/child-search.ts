import { statSync } from "node:fs";
import type { Disclosure } from "../../guest-types/files/disclosure.js";
import { fileResource, pathOfResource } from "../../guest-types/resources.js";
import { searchedSecrets } from "../../platform/fs/glob/searched-secrets.js";
import { inSlices } from "../../platform/scheduler/time-slices.js";
import type { Authorizer } from "../gate/approval/authorizer.js";
import { searchFilter } from "../gate/approval/search-filter.js";
import type { Call } from "../model/call.js";

/** A child's own search tool cannot be made to skip files, so it needs approval for all that Fabric's would skip. */
export async function disclosedByOwnSearch(
  authority: Authorizer,
  call: Call,
  signal: AbortSignal,
): Promise<Disclosure[]> {
  const { pattern, glob } = Object(call.args);
  const root = pathOfResource(call.footprint.reads?.[0] ?? "");
  if (pattern === undefined || !root || !statSync(root, { throwIfNoEntry: false })?.isDirectory()) return [];
  const { closed, unapproved, withholds } = searchFilter(authority, call, root);
  const places = [...closed, ...unapproved];
  const mayReadSecrets = call.ref === "pi.find" || authority.mayDisclose({ kind: "secret", resource: "" });
  const secrets = mayReadSecrets
    ? []
    : await inSlices(searchedSecrets(root, glob ? `${glob}` : undefined, places), signal);
  return [...secrets.filter(withholds), ...places].flatMap((path) =>
    authority.disclosedByReading(fileResource(path), call),
  );
}
