import { formatBytes, MiB } from "../../../guest-types/limits.js";
import type { Backend, Entry, SourceReader } from "../backend.js";
import type { Gaps } from "../gaps.js";
import type { RequestContext } from "../protocol.js";
import { type IndexDatabase, sleepSync } from "./database.js";
import { digestOf } from "./digest.js";
import { ingest, type Task } from "./ingest.js";
import { promoteSegments } from "./merging.js";
import { readAhead } from "./read-ahead.js";
import { type Row, type Source, Sources } from "./sources.js";

/** One transaction reads this much. It bounds memory use, the work lost to a kill, and the wait of other processes. */
const BATCH_BYTES = 24 * MiB;
const BYTES_PER_SOURCE = 4096;
const BATCH_PAUSE_MS = 3;
const MIN_FILES_FOR_THREAD = 32;

/** Thrown when a source no longer matches the index. The source has been marked to be read again. */
export class SourceChanged extends Error {}

/** Keeps the index in step with its sources, and reads entries back from them. */
export class MemoryIndex {
  readonly #sources: Sources;
  #listings: [Backend, ReadonlyMap<string, number>][] = [];
  /** The entry read last, since a long one is asked for again with each chunk. */
  #last: { row: number; stamp: number; entry: Entry } | undefined;
  readonly #guardsOfRun = (id: string): string[] => this.backends.flatMap((backend) => backend.guardsOfRun?.(id) ?? []);

  constructor(
    readonly database: IndexDatabase,
    private readonly backends: Backend[],
    readonly report: (message: string) => void,
  ) {
    this.#sources = new Sources(database);
  }

  /** Lists all sources, reads new headers, indexes the wanted sources, drops deleted ones, and returns those listed. */
  sync(context: RequestContext, gaps: Gaps, isGlobal: boolean, isWanted: (source: Source) => boolean): Source[] {
    const { byKey } = this.#sources;
    this.#sources.refresh();
    this.#listings = this.backends.map((backend) => [backend, backend.list(context, gaps, isGlobal)]);
    const due: Task[] = [];
    const found: Source[] = [];
    let known = 0;
    for (const [backend, stamps] of this.#listings) {
      stamps.forEach((stamp, key) => {
        const source = byKey.get(key);
        // An unreadable source is tried again, since the cause may have passed.
        if (source?.fault === "unreadable") this.#sources.write(() => this.#sources.remove(key));
        if (byKey.has(key)) known++;
        if (source && source.fault !== "unreadable" && isUpToDate(source, stamp, isWanted)) found.push(source);
        else due.push({ backend, key, stamp, guardsOfRun: this.#guardsOfRun });
      });
    }
    const gone = known === byKey.size ? [] : [...byKey.values()].filter((source) => this.#isGone(source));
    if (gone.length > 0) {
      this.#sources.write(() => {
        for (const { key } of gone) this.#sources.remove(key);
      });
    }
    if (due.length + gone.length === 0) return found;
    this.#ingestAll(due, isWanted);
    // A write by another process replaces all `Source` objects, so they are looked up again.
    return this.#listings.flatMap(([, stamps]) => [...stamps.keys()].flatMap((key) => byKey.get(key) ?? []));
  }

  /** Indexes a source of which only the header was read. */
  indexFully(source: Source): Source {
    const { key, stamp, kind, id } = source;
    if (!source.isWhole)
      this.#ingestAll([{ backend: this.#backend(kind), key, stamp, guardsOfRun: this.#guardsOfRun }], () => true);
    const whole = this.#sources.byKey.get(key);
    if (whole?.id !== id) throw new SourceChanged();
    return whole;
  }

  /** Yields the entry of each row, after checking its digest against the row's. */
  *read<Given extends Row>(source: Source, rows: Iterable<Given>): Generator<[Given, Entry]> {
    let reader: SourceReader | undefined;
    const entryAt = (row: Row): Entry | undefined => {
      try {
        reader ??= this.#backend(source.kind).open(source.key);
        const entry = reader.header?.cwd === source.cwd ? reader.at(row) : undefined;
        return entry && digestOf(entry) === row.digest ? entry : undefined;
      } catch {
        return undefined;
      }
    };
    try {
      for (const row of rows) {
        const entry = this.#last?.row === row.id && this.#last.stamp === source.stamp ? this.#last.entry : entryAt(row);
        if (!entry) throw this.#invalidate(source);
        this.#last = { row: row.id, stamp: source.stamp, entry };
        yield [row, entry];
      }
    } finally {
      reader?.close();
    }
  }

  #invalidate({ key }: Source): SourceChanged {
    this.#sources.write(() => {
      const source = this.#sources.byKey.get(key);
      if (source) this.#sources.save(Object.assign(source, { stamp: 0, seal: "" }));
    });
    return new SourceChanged();
  }

  #backend(kind: Backend["kind"]): Backend {
    return this.backends.find((backend) => backend.kind === kind) as Backend;
  }

  #isGone({ key, kind, stamp }: Source): boolean {
    return !this.#listings.some(([, stamps]) => stamps.has(key)) && !this.#backend(kind).isUnchanged(key, stamp);
  }

  #ingestAll(tasks: Task[], isWanted: (source: Source) => boolean): void {
    const { byKey } = this.#sources;
    const isNewFile = ({ backend, key }: Task): boolean => backend.kind === "conversation" && !byKey.get(key)?.offset;
    if (tasks.filter(isNewFile).length < MIN_FILES_FOR_THREAD) {
      this.#inBatches(tasks, isWanted);
      return;
    }
    // The headers tell which files are wanted.
    this.#inBatches(tasks.filter(isNewFile), () => false);
    const wanted = tasks.filter(
      (task) => isNewFile(task) && byKey.has(task.key) && isWanted(byKey.get(task.key) as Source),
    );
    const stop = wanted.length < MIN_FILES_FOR_THREAD ? undefined : readAhead(wanted);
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
      return source !== undefined && !isUpToDate(source, stamp, isWanted);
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
        if (done === tasks.length && total > BATCH_BYTES) promoteSegments(this.database);
      });
      if (done === tasks.length) return;
      this.report(`Indexing: ${done} of ${tasks.length} sessions, ${formatBytes(total)}`);
      sleepSync(BATCH_PAUSE_MS);
    }
  }
}

function isUpToDate(source: Source, stamp: number, isWanted: (source: Source) => boolean): boolean {
  return source.stamp === stamp && (source.isWhole || (source.count === 0 && !isWanted(source)));
}
