import { FabricError } from "../../guest-types/errors.js";
import { isRecord } from "../../guest-types/json-schema.js";

const MAX_PAGES = 10_000;

/** A tool as its server lists it. Only the name has been validated. */
export interface ListedTool {
  name: string;
  [field: string]: unknown;
}

/** Fetches all pages, without duplicates. Cursors are opaque and may repeat, so a page of only known tools ends the list. */
export async function listTools(
  fetchPage: (cursor?: string) => Promise<Record<string, unknown>>,
): Promise<ListedTool[]> {
  const byName = new Map<string, ListedTool>();
  const cursors = new Set<string>();
  let cursor: string | undefined;
  for (let pages = 0; pages < MAX_PAGES; pages++) {
    const { tools, nextCursor } = await fetchPage(cursor);
    if (!Array.isArray(tools)) throw new FabricError("mcp_error", "Its answer to tools/list holds no list of tools.");
    const known = byName.size;
    for (const tool of tools)
      if (isRecord(tool) && typeof tool.name === "string" && tool.name !== "" && !byName.has(tool.name))
        byName.set(tool.name, tool as ListedTool);
    if (typeof nextCursor !== "string") return [...byName.values()];
    if (byName.size === known && (tools.length > 0 || cursors.has(nextCursor))) return [...byName.values()];
    cursors.add(nextCursor);
    cursor = nextCursor;
  }
  throw new FabricError("mcp_error", `Its list of tools does not end within ${MAX_PAGES} pages.`);
}
