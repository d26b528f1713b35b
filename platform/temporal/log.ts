// A run's log is a list of records that only grows. Its latest records travel in the checkpoint. The others are sealed in
// chunks and sent as signals to segments: workflows that no worker runs, and whose histories are only storage.
// Each writer has segments of its own, and a signal counts only once a checkpoint does, so a stale writer adds nothing.
import { randomUUID } from "node:crypto";
import { FabricError } from "../../guest-types/errors.js";
import { KiB, MiB } from "../../guest-types/limits.js";
import { eventsOf, type TemporalConnection } from "./connection.js";
import { WORKFLOW_PREFIX } from "./contract.js";

/** Every heartbeat carries the tail, so it is kept small. */
const MAX_TAIL_CHARS = 32 * KiB;
/** Temporal refuses a payload over 2 MiB, and warns above 512 KiB. */
const SIGNAL_BYTES = 480 * KiB;
/** A reader fetches a segment whole, so these are far below Temporal's limits on a history. */
const SEGMENT_BYTES = 3 * MiB;
const SEGMENT_SIGNALS = 500;
const HISTORY_PAGE_EVENTS = 1000;

export interface LogState<Item> {
  segments: [name: string, signals: number][];
  tail: Item[];
  length: number;
}

/** A reader has had the first `length` records, of which the last `skip` came after the first `signals`. */
export interface LogCursor {
  length: number;
  signals: number;
  skip: number;
}

export const LOG_START: LogCursor = { length: 0, signals: 0, skip: 0 };

function segmentId(id: string, name: string): string {
  return `${WORKFLOW_PREFIX}${id}/log/${name}`;
}

export class LogWriter<Item> {
  #segment: { name: string; bytes: number; signals: number } | undefined;

  constructor(
    private readonly connection: TemporalConnection,
    private readonly id: string,
    public state: LogState<Item> = { segments: [], tail: [], length: 0 },
  ) {}

  /** After a failure this writer must not be used again. */
  async append(items: Item[]): Promise<void> {
    const tail = [...this.state.tail, ...items];
    const length = this.state.length + items.length;
    if (items.length === 0 || JSON.stringify(tail).length <= MAX_TAIL_CHARS) {
      this.state = { ...this.state, tail, length };
      return;
    }
    const chunk = await this.connection.sealer.seal(this.id, tail);
    const segments = new Map(this.state.segments);
    for (let at = 0; at < chunk.length; at += SIGNAL_BYTES) {
      const isLast = at + SIGNAL_BYTES >= chunk.length;
      const { name, signals } = await this.#signal(chunk.subarray(at, at + SIGNAL_BYTES), isLast);
      segments.set(name, signals);
    }
    this.state = { segments: [...segments], tail: [], length };
  }

  async #signal(part: Buffer, isLast: boolean): Promise<{ name: string; signals: number }> {
    let segment = this.#segment;
    if (!segment || segment.bytes >= SEGMENT_BYTES || segment.signals >= SEGMENT_SIGNALS)
      segment = this.#segment = { name: randomUUID().slice(0, 13), bytes: 0, signals: 0 };
    const workflowId = segmentId(this.id, segment.name);
    await this.connection.request((client) =>
      client.workflow.signalWithStart("fabricLog", {
        workflowId,
        taskQueue: `${this.connection.settings.taskQueue}/logs`,
        // This ends a segment that no checkpoint refers to.
        workflowExecutionTimeout: "366 days",
        signal: isLast ? "end" : "part",
        signalArgs: [part],
      }),
    );
    segment.bytes += part.length;
    segment.signals++;
    return segment;
  }
}

async function partsOf(
  connection: TemporalConnection,
  id: string,
  name: string,
  count: number,
): Promise<[Uint8Array, boolean][]> {
  const { namespace } = connection.settings;
  const request = { namespace, execution: { workflowId: segmentId(id, name) }, maximumPageSize: HISTORY_PAGE_EVENTS };
  const events = eventsOf((nextPageToken) =>
    connection.requestIfFound(({ workflowService }) =>
      workflowService.getWorkflowExecutionHistory({ ...request, nextPageToken }),
    ),
  );
  const parts: [part: Uint8Array, isLast: boolean][] = [];
  for await (const { workflowExecutionSignaledEventAttributes: signal } of events)
    if (signal) parts.push([connection.firstOf<Uint8Array>(signal.input) as Uint8Array, signal.signalName === "end"]);
  if (parts.length < count) throw new FabricError("unknown_run", `Temporal no longer keeps all of run ${id}.`);
  return parts;
}

/** Yields the records after `from`, chunk by chunk, each time with the cursor that follows them. */
export async function* readLog<Item>(
  connection: TemporalConnection,
  id: string,
  log: LogState<Item>,
  from = LOG_START,
): AsyncGenerator<[Item[], LogCursor]> {
  let { length, skip } = from;
  if (log.length <= length) return;
  let signals = 0;
  let pending: Uint8Array[] = [];
  for (const [name, count] of log.segments) {
    const seen = Math.max(0, Math.min(count, from.signals - signals));
    signals += seen;
    for (const [part, isLast] of seen < count ? (await partsOf(connection, id, name, count)).slice(seen, count) : []) {
      signals++;
      pending.push(part);
      if (!isLast) continue;
      const items = (await connection.sealer.open<Item[]>(id, Buffer.concat(pending))).slice(skip);
      [pending, skip, length] = [[], 0, length + items.length];
      yield [items, { length, signals, skip }];
    }
  }
  yield [log.tail.slice(skip), { length: log.length, signals, skip: log.tail.length }];
}

/** Ends the segments, so that the namespace's retention removes them with their run. */
export async function closeLog(connection: TemporalConnection, id: string, log: LogState<unknown>): Promise<void> {
  for (const [name] of log.segments)
    await connection.requestIfFound(({ workflow }) =>
      workflow.getHandle(segmentId(id, name)).terminate("Its run ended."),
    );
}
