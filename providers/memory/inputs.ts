import { type Static, type TSchema, Type } from "@sinclair/typebox";
import { Choice, Fields, Flag, Limit } from "../../guest-types/fields.js";

export const PAGE = { hits: 10, maxHits: 100, sessions: 20, chars: 20_000, maxChars: 1_000_000 } as const;

export const ROLES = [
  "user",
  "assistant",
  "toolResult",
  "bashExecution",
  "custom",
  "compactionSummary",
  "branchSummary",
  "system",
  "event",
  "program",
  "call",
  "result",
] as const;
export type Role = (typeof ROLES)[number];

/** Maps each of the space-separated spellings to the value that it stands for. */
function valueAliases(spellings: Record<string, string>): { "x-value-aliases": Record<string, string> } {
  const pairs = Object.entries(spellings).flatMap(([value, others]) =>
    others.split(" ").map((other) => [other, value]),
  );
  return { "x-value-aliases": Object.fromEntries(pairs) };
}

function Text(description: string, aliases: string[] = []) {
  return Type.Optional(Type.String({ maxLength: 4096, description, "x-aliases": aliases }));
}

function Count(description: string, options: object = {}) {
  return Type.Optional(Type.Integer({ minimum: 0, description, ...options }));
}

function List<Item extends TSchema>(item: Item, aliases: string[]) {
  return Type.Optional(Type.Array(item, { maxItems: 1000, "x-aliases": aliases }));
}

function Time(aliases: string[]) {
  const description = 'An ISO date or time, milliseconds since 1970, or an age such as "3d".';
  return Type.Optional(Type.Unsafe<string | number>({ type: ["string", "number"], description, "x-aliases": aliases }));
}

function Branches(description: string) {
  return Type.Optional(Choice(["active", "all"], { description, ...valueAliases({ active: "current", all: "any" }) }));
}

const WIDE_SCOPES = { project: "cwd repo repository workspace directory folder local", global: "all everywhere" };
const SESSION_ALIASES = ["sessionId", "id", "file", "path", "conversation", "runId"];

const Scope = Type.Optional(
  Type.String({
    pattern: "^(session|project|global|session:.+)$",
    description: '"session", "project", "global" or "session:<id>".',
    ...valueAliases({ ...WIDE_SCOPES, session: "current conversation this" }),
  }),
);

const Withheld = Flag("Ask for approval of the entries that are otherwise withheld.");

export const RecallInput = Fields({
  query: Text("Without it, the newest entries that pass the filters.", ["q", "text", "search", "pattern"]),
  queryMode: Type.Optional(
    Choice(["literal", "phrase", "regex"], {
      "x-aliases": ["mode"],
      ...valueAliases({ literal: "text words", phrase: "exact", regex: "regexp" }),
    }),
  ),
  queryMatch: Type.Optional(
    Choice(["any", "all"], { "x-aliases": ["match"], ...valueAliases({ any: "or", all: "and" }) }),
  ),
  scope: Scope,
  session: Text("Only this conversation or run.", SESSION_ALIASES),
  branches: Branches('"active" by default.'),
  role: Type.Optional(
    Choice(
      ROLES,
      valueAliases({ user: "human", toolResult: "tool", bashExecution: "bash", compactionSummary: "compaction" }),
    ),
  ),
  tool: Text("A tool's name, such as `bash`.", ["toolName"]),
  ref: Text("An action that was called, such as `pi.bash`."),
  provider: Text("The provider of an action that was called."),
  action: Text("The name of an action that was called."),
  outcome: Type.Optional(
    Choice(["succeeded", "failed", "denied", "cancelled", "indeterminate", "rejected", "timed_out", "running"], {
      "x-aliases": ["status"],
      ...valueAliases({ succeeded: "ok success completed", failed: "error failure", cancelled: "canceled aborted" }),
    }),
  ),
  since: Time(["from", "after"]),
  until: Time(["to", "before"]),
  pageSize: Count(`${PAGE.hits} by default; a page holds at most ${PAGE.maxHits}.`, {
    minimum: 1,
    "x-aliases": ["limit", "max", "maxResults"],
  }),
  withheld: Withheld,
  cursor: Text("Set by `next`."),
});

export const ExpandInput = Fields({
  session: Type.String({ minLength: 1, description: "An id, its start, or a file.", "x-aliases": SESSION_ALIASES }),
  indices: List(Type.Integer({ minimum: 0 }), ["indexes"]),
  index: Count("Short for `indices` with one item."),
  entryIds: List(Type.String(), ["ids", "entries"]),
  operationAddresses: List(Type.String(), ["addresses", "operations"]),
  entryRange: Type.Optional(
    Fields(
      {
        first: Count("0 by default.", { "x-aliases": ["start", "from"] }),
        last: Count("Included. The last entry by default.", { "x-aliases": ["end", "to"] }),
      },
      { "x-aliases": ["range"] },
    ),
  ),
  before: Count("Also this many entries before each."),
  after: Count("Also this many entries after each."),
  branches: Branches('"all" by default.'),
  textOffset: Count("Where to start in the first entry's text, as a hit gives it."),
  maxChars: Count(`The most text in a page; ${PAGE.chars} by default.`, { minimum: 2, maximum: PAGE.maxChars }),
  scope: Type.Optional(
    Choice(["project", "global"], { description: "Set by `follow`.", ...valueAliases(WIDE_SCOPES) }),
  ),
  withheld: Withheld,
  pin: Text("Set by `follow` and `next`."),
  cursor: Text("Set by `next`."),
});

export const SessionsInput = Fields({
  scope: Scope,
  session: Text("Only this conversation or run.", SESSION_ALIASES),
  limit: Limit(`The most sessions; ${PAGE.sessions} by default.`),
});

export type RecallArgs = Static<typeof RecallInput>;
export type ExpandArgs = Static<typeof ExpandInput>;
export type SessionsArgs = Static<typeof SessionsInput>;
