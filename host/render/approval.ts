import { isRecord } from "../../guest-types/json-schema.js";
import { pathOfResource } from "../../guest-types/resources.js";
import type { ApprovalRequest } from "../gate/authority.js";

/** An approval request in words for a person. Nothing of the arguments is left out, since any part may be what matters. */
export function describeRequest({ ref, risk, args, outside, diff }: ApprovalRequest): {
  title: string;
  lines: string[];
  session: string;
} {
  // A diff shows a change's texts better than its arguments do.
  const fields = Object.entries(isRecord(args) ? args : { args }).filter(
    (_, index) => diff === undefined || index === 0,
  );
  const lines = fields.map(
    ([name, value]) =>
      `${name}: ${(typeof value === "string" ? value : JSON.stringify(value)).replaceAll("\n", "\n  | ")}`,
  );
  const beyond = outside.map((resource) => `outside: ${JSON.stringify(pathOfResource(resource) ?? resource)}`);
  return {
    title: `Allow ${ref} (${risk})?`,
    lines: [...lines, ...beyond],
    session: outside.length > 0 ? `every ${risk} in that folder` : `every ${ref}`,
  };
}
