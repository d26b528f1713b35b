import { formatBytes, MiB } from "../../../guest-types/limits.js";
import type { Gaps } from "../gaps.js";
import type { Entry, Origin, Reader } from "../origin.js";
import type { RequestContext } from "../protocol.js";
import { type IndexDatabase, pause } from "./database.js";
import { digestOf } from "./digest.js";
import { ingest, type Task } from "./ingest.js";
import { setAside } from "./merging.js";
import { readAhead } from "./read-ahead.js";
import { type Row, type Source, Sources } from "./sources.js";

/** What one transaction reads. It bounds memory, what a kill loses, and how long other processes wait. */
const BATCH_BYTES = 24 * MiB;
const BYTES_PER_SOURCE = 4096;
const HANDOVER_MS = 3;
const FILES_WORTH_A_THREAD = 32;

/** A source is not what the index took it for. It has been marked to be read again. */
export class SourceChanged extends Error {}

/** The index, together with the sources that it follows. */
export class MemoryIndex {
  readonly #sources: Sources;
  #listings: [Origin, ReadonlyMap<string, number>][] = [];
  /** The entry read last, since a long one is asked for again with each chunk. */
  #last: { row: number; stamp: number; entry: Entry } | undefined;
  readonly #guardsOfRun = (id: string): string[] => this.origins.flatMap((origin) => origin.guardsOfRun?.(id) ?? []);

  constructor(
    readonly database: IndexDatabase,
    private readonly origins: Origin[],
    readonly report: (message: string) => void,
  ) {
    this.#sources = new Sources(database);
  }

  /** Looks at every source, reads the headers of new ones, forgets those that are gone, and gives those in sight. */
  survey(standpoint: RequestContext, gaps: Gaps, isGlobal: boolean, isWanted: (source: Source) => boolean): Source[] {
    const { byKey } = this.#sources;
    this.#sources.refresh();
    this.#listings = this.origins.map((origin) => [origin, origin.list(standpoint, gaps, isGlobal)]);
    const due: Task[] = [];
    let found: Source[] = [];
    let known = 0;
    for (const [origin, stamps] of this.#listings) {
      stamps.forEach((stamp, key) => {
        const source = byKey.get(key);
        // What could not be read is tried anew, since the cause may have passed.
        if (source?.fault === "unreadable") this.#sources.write(() => this.#sources.remove(key));
        if (byKey.has(key)) known++;
        if (source && source.fault !== "unreadable" && isSettled(source, stamp, isWanted)) found.push(source);
        else due.push({ origin, key, stamp, guardsOfRun: this.#guardsOfRun });
      });
    }
    const gone = known === byKey.size ? [] : [...byKey.values()].filter((source) => this.#isGone(source));
    if (gone.length > 0) this.#sources.write(() => void gone.map(({ key }) => this.#sources.remove(key)));
    if (due.length + gone.length === 0) return found;
    this.#work(due, isWanted);
    // Another process may have written in between, which makes all sources new objects.
    found = [];
    for (const [, stamps] of this.#listings) {
      for (const key of stamps.keys()) {
        const source = byKey.get(key);
        if (source) found.push(source);
      }
    }
    return found;
  }

  /** Indexes a source of which only the header was read. */
  complete(source: Source): Source {
    const { key, stamp, kind, id } = source;
    if (!source.isWhole)
      this.#work([{ origin: this.#origin(kind), key, stamp, guardsOfRun: this.#guardsOfRun }], () => true);
    const whole = this.#sources.byKey.get(key);
    if (whole?.id !== id) throw new SourceChanged();
    return whole;
  }

  /** The entries of these rows, each checked to be the one that was indexed. */
  *read<Given extends Row>(source: Source, rows: Iterable<Given>): Generator<[Given, Entry]> {
    let reader: Reader | undefined;
    const entryAt = (row: Row): Entry | undefined => {
      try {
        reader ??= this.#origin(source.kind).open(source.key);
        const entry = reader.header?.cwd === source.cwd ? reader.at(row) : undefined;
        return entry && digestOf(entry) === row.digest ? entry : undefined;
      } catch {
        return undefined;
      }
    };
    try {
      for (const row of rows) {
        const entry = this.#last?.row === row.id && this.#last.stamp === source.stamp ? this.#last.entry : entryAt(row);
        if (!entry) throw this.#distrust(source);
        this.#last = { row: row.id, stamp: source.stamp, entry };
        yield [row, entry];
      }
    } finally {
      reader?.close();
    }
  }

  #distrust({ key }: Source): SourceChanged {
    this.#sources.write(() => {
      const source = this.#sources.byKey.get(key);
      if (source) this.#sources.save(Object.assign(source, { stamp: 0, seal: "" }));
    });
    return new SourceChanged();
  }

  #origin(kind: Origin["kind"]): Origin {
    return this.origins.find((origin) => origin.kind === kind) as Origin;
  }

  #isGone({ key, kind, stamp }: Source): boolean {
    return !this.#listings.some(([, stamps]) => stamps.has(key)) && !this.#origin(kind).isIntact(key, stamp);
  }

  #work(tasks: Task[], isWanted: (source: Source) => boolean): void {
    const { byKey } = this.#sources;
    const isNewFile = ({ origin, key }: Task): boolean => origin.kind === "conversation" && !byKey.get(key)?.offset;
    if (tasks.filter(isNewFile).length < FILES_WORTH_A_THREAD) {
      this.#inBatches(tasks, isWanted);
      return;
    }
    // The headers tell which files are wanted.
    this.#inBatches(tasks.filter(isNewFile), () => false);
    const wanted = tasks.filter(
      (task) => isNewFile(task) && byKey.has(task.key) && isWanted(byKey.get(task.key) as Source),
    );
    const stop = wanted.length < FILES_WORTH_A_THREAD ? undefined : readAhead(wanted);
    try {
      this.#inBatches(tasks, isWanted);
    } finally {
      stop?.();
    }
  }

  #inBatches(tasks: Task[], isWanted: (source: Source) => boolean): void {
    const sources = this.#sources;
    const isDue = ({ key, stamp }: Task): boolean => {
      const source = sources.byKey.get(key);
      return source !== undefined && !isSettled(source, stamp, isWanted);
    };
    for (let done = 0, total = 0; done < tasks.length; ) {
      sources.write(() => {
        for (let budget = BATCH_BYTES; budget > 0 && done < tasks.length; ) {
          const task = tasks[done] as Task;
          const bytes = !sources.byKey.has(task.key) || isDue(task) ? ingest(sources, task, isWanted, budget) : 0;
          if (!isDue(task)) done++;
          budget -= bytes + BYTES_PER_SOURCE;
          total += bytes;
        }
        if (done === tasks.length && total > BATCH_BYTES) setAside(this.database);
      });
      if (done === tasks.length) return;
      this.report(`Indexing: ${done} of ${tasks.length} sessions, ${formatBytes(total)}`);
      pause(HANDOVER_MS);
    }
  }
}

function isSettled(source: Source, stamp: number, isWanted: (source: Source) => boolean): boolean {
  return source.stamp === stamp && (source.isWhole || (source.count === 0 && !isWanted(source)));
}
