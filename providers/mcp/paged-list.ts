import { FabricError } from "../../guest-types/errors.js";
import { isRecord } from "../../guest-types/json-schema.js";

const MAX_PAGES = 10_000;

/** For each method that lists, the field of a page that holds the items, and the field that identifies an item. */
export const LISTS = {
  "tools/list": { field: "tools", key: "name" },
  "prompts/list": { field: "prompts", key: "name" },
  "resources/list": { field: "resources", key: "uri" },
  "resources/templates/list": { field: "resourceTemplates", key: "uriTemplate" },
};

export type ListMethod = keyof typeof LISTS;
type Fields = Record<string, unknown>;

/** A tool as its server lists it. Only the name has been validated. */
export interface ListedTool extends Fields {
  name: string;
}

/** Fetches all pages, without duplicates. Cursors are opaque and may repeat, so a page of only known items ends the list. */
export async function listAll(method: ListMethod, fetchPage: (cursor?: string) => Promise<Fields>): Promise<Fields[]> {
  const { field, key } = LISTS[method];
  const byKey = new Map<unknown, Fields>();
  const cursors = new Set<string>();
  let cursor: string | undefined;
  for (let pages = 0; pages < MAX_PAGES; pages++) {
    const { [field]: items, nextCursor } = await fetchPage(cursor);
    if (!Array.isArray(items)) throw new FabricError("mcp_error", `Its answer to ${method} holds no list of ${field}.`);
    const known = byKey.size;
    for (const item of items)
      if (isRecord(item) && typeof item[key] === "string" && item[key] !== "" && !byKey.has(item[key]))
        byKey.set(item[key], item);
    if (typeof nextCursor !== "string") return [...byKey.values()];
    if (byKey.size === known && (items.length > 0 || cursors.has(nextCursor))) return [...byKey.values()];
    cursors.add(nextCursor);
    cursor = nextCursor;
  }
  throw new FabricError("mcp_error", `Its list of ${field} does not end within ${MAX_PAGES} pages.`);
}
