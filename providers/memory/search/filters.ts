import { FabricError } from "../../../guest-types/errors.js";
import type { Parameter } from "../../../platform/sqlite/driver.js";
import type { Entry, Operation } from "../backend.js";
import type { RecallArgs } from "../inputs.js";

const UNIT_MS: Record<string, number> = { m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };
const DAY_BOUNDS = { since: "T00:00", until: "T23:59:59.999" };
/** The fields of a call, in the order in which a trace holds them after the tool. */
const CALL_FIELDS = ["ref", "provider", "action", "outcome"] as const;

/** `label` names the field in an error. */
export function timeOf(given: string | number, key: "since" | "until", label = `/${key}`): number {
  const text = String(given).trim();
  const age = /^(\d+) ?([mhdw])$/.exec(text);
  if (age) return Date.now() - Number(age[1]) * (UNIT_MS[age[2] as string] as number);
  if (typeof given === "number" || /^\d{9,}$/.test(text)) return Number(given);
  // A bare date means that whole day in local time.
  const timeOfDay = /^\d{4}-\d\d-\d\d$/.test(text) ? DAY_BOUNDS[key] : "";
  const time = /^\d{4}-\d\d/.test(text) ? Date.parse(text + timeOfDay) : Number.NaN;
  if (!Number.isNaN(time)) return time;
  throw new FabricError("invalid_arguments", `${label}: ${JSON.stringify(text.slice(0, 80))} is not a time.`, {
    hint: 'Give an ISO date or time, milliseconds since 1970, or an age such as "90m", "12h", "3d" or "2w".',
  });
}

export function filtersCalls(args: RecallArgs): boolean {
  return args.tool !== undefined || CALL_FIELDS.some((field) => args[field] !== undefined);
}

/** Returns SQL conditions on `entries`. The conditions about calls must all hold for the same call. */
export function conditionsOf(args: RecallArgs, withheldGuards: string[]): { sql: string; parameters: Parameter[] } {
  const parameters: Parameter[] = [];
  const condition = (sql: string, value: Parameter | undefined): string => {
    if (value === undefined) return "";
    parameters.push(...Array.from(sql.match(/\?/g) ?? [], () => value));
    return ` AND ${sql}`;
  };
  const { role, since, until, tool } = args;
  const onEntry = [
    condition("role = ?", role),
    condition(
      "(guards IS NULL OR guards NOT IN (SELECT value FROM json_each(?)))",
      withheldGuards.length > 0 ? JSON.stringify(withheldGuards) : undefined,
    ),
    condition("time >= ?", since === undefined ? undefined : timeOf(since, "since")),
    condition("time <= ?", until === undefined ? undefined : timeOf(until, "until")),
  ].join("");
  const onCall = [
    condition("(value ->> 0 = ? OR value ->> 1 = ? OR tool = ?)", tool),
    ...CALL_FIELDS.map((field, index) => condition(`value ->> ${index + 1} = ?`, args[field])),
  ].join("");
  return { sql: onEntry + (onCall && ` AND EXISTS (SELECT 1 FROM json_each(trace) WHERE 1${onCall})`), parameters };
}

export function passesFilters(call: Operation, entry: Entry, args: RecallArgs): boolean {
  const hasTool = args.tool === undefined || [call.tool, call.ref, entry.tool].includes(args.tool);
  return hasTool && CALL_FIELDS.every((field) => args[field] === undefined || args[field] === call[field]);
}
