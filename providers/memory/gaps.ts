import type { Gap } from "./outputs.js";

const MAX_EXAMPLES = 5;

const MESSAGES = {
  unreadable: "Files or folders could not be read.",
  no_header: "Files do not start with a session header, so they belong to no project.",
  damaged_lines: "Lines are not valid entries, or are too long to read.",
  unfinished_lines: "Files end in a half-written line.",
  abandoned_branches: 'Entries on abandoned branches match too. Pass branches: "all" to get them.',
  cut_traces: "Results list only some of their calls. The scope `project` has the rest while their runs are kept.",
  slow_entries: "Entries are too long for this pattern to finish on.",
  too_many_hits: "At least this many more entries match than are kept. Narrow the query to reach them.",
  withheld: "Entries hold results that need approval. Pass `withheld: true` to ask for it, and to search them too.",
  secret_files:
    "Entries may hold a secret file's content, which is never indexed. To read one, with approval, pass `withheld: true` to memory.expand.",
  changed_since: "Hits have left their sources since they were ranked.",
} as const;

/** Collects what a request could not search, with one item for each reason, so that the list stays short. */
export class Gaps {
  readonly #byReason = new Map<string, Gap>();

  constructor(earlier: Gap[] = []) {
    for (const gap of earlier) this.#byReason.set(gap.reason, gap);
  }

  add(reason: keyof typeof MESSAGES, example: string | undefined, count = 1): void {
    if (count <= 0) return;
    const gap = this.#byReason.get(reason) ?? { reason, message: MESSAGES[reason], count: 0, examples: [] };
    this.#byReason.set(reason, gap);
    gap.count += count;
    if (example && gap.examples.length < MAX_EXAMPLES && !gap.examples.includes(example)) gap.examples.push(example);
  }

  get list(): Gap[] {
    return [...this.#byReason.values()];
  }
}
