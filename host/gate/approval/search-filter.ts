import { FabricError } from "../../../guest-types/errors.js";
import type { Disclosure, SearchFilter } from "../../../guest-types/files/disclosure.js";
import { fileResource } from "../../../guest-types/resources.js";
import type { Call } from "../../model/call.js";
import type { Authorizer } from "./authorizer.js";

/** The search itself was approved, so only what needs more than its root does is left out. */
export function searchFilter(authorizer: Authorizer, call: Call, root: string): SearchFilter {
  if (authorizer.boundary.isClosedToSearch(root)) {
    throw new FabricError("denied", `${call.ref} was denied: no search enters Fabric's home, and ${root} is in it.`, {
      hint: "Use memory.recall or runs.list for past runs, and pi.ls or pi.read for a file there.",
    });
  }
  const disclosedBy = (path: string): Disclosure[] => authorizer.disclosedByReading(fileResource(path), call);
  const approved = new Set(disclosedBy(root).map(({ kind }) => kind));
  approved.delete("secret");
  const unapprovedIn = (path: string): Disclosure[] => disclosedBy(path).filter(({ kind }) => !approved.has(kind));
  const mayDiscloseAll = (content: Disclosure[]): boolean => content.every((one) => authorizer.mayDisclose(call, one));
  const withholds = (path: string): boolean => !mayDiscloseAll(unapprovedIn(path));
  const { closed, guarded } = authorizer.boundary.placesBelow(root);
  call.disclose([]);
  return {
    closed,
    unapproved: guarded.filter(withholds),
    withholds,
    admits(file) {
      const content = unapprovedIn(file);
      if (!mayDiscloseAll(content)) return false;
      call.disclose(content);
      return true;
    },
  };
}
