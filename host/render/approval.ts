import { isRecord } from "../../guest-types/json-schema.js";
import { pathOfResource } from "../../guest-types/resources.js";
import { secrecyOf } from "../../platform/fs/protected-names.js";
import type { ApprovalRequest } from "../model/approval.js";

/** Renders an approval request for a person. Nothing of the arguments is left out, since any part may be what matters. */
export function describeRequest(request: ApprovalRequest): {
  title: string;
  lines: string[];
  session: string;
} {
  const { ref, risk, args, footprint, outside, results = [], diff, agent, confined, unconfined } = request;
  // The diff of a file shows its texts better than the arguments do.
  const hasDiff = Boolean(diff) && risk === "write" && footprint.writes?.length === 1;
  const lines = Object.entries(isRecord(args) ? args : { args })
    .filter(([, value]) => !(hasDiff && (typeof value === "object" || `${value}`.includes("\n"))))
    .map(([name, value]) =>
      `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`.replaceAll("\n", "\n  | "),
    );
  if (confined) lines.push("runs in the sandbox");
  if (unconfined) lines.push(`runs with all your rights: ${unconfined}`);
  const beyond = outside.map((resource) => `outside: ${JSON.stringify(pathOfResource(resource) ?? resource)}`);
  const areaOf = (resource: string): string => {
    const path = pathOfResource(resource);
    if (path === undefined) return JSON.stringify(resource);
    return footprint.secrets?.includes(resource) || secrecyOf(path) ? "that file" : "that folder";
  };
  const areas = new Set(outside.map(areaOf));
  const covered = [
    ...(areas.size > 0 ? [`every ${risk} in ${[...areas].join(" and ")}`] : []),
    ...results.map((earlier) => `every earlier result of ${earlier}`),
  ];
  return {
    title: `Allow ${ref} (${risk})${agent ? ` for the agent ${JSON.stringify(agent.name)}` : ""}?`,
    lines: [...lines, ...beyond, ...results.map((earlier) => `shows an earlier result of: ${earlier}`)],
    session: covered.join(" and ") || `every ${ref}`,
  };
}
