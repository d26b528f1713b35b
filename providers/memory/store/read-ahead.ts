// A second thread parses new files while the first feeds SQLite. Whatever it does not deliver, the first reads itself.
import { availableParallelism } from "node:os";
import { MessageChannel, type MessagePort, receiveMessageOnPort, Worker, workerData } from "node:worker_threads";
import { MiB } from "../../../guest-types/limits.js";
import type { Backend, ReadResult } from "../backend.js";
import { sleepSync } from "./database.js";
import type { Task } from "./ingest.js";
import { mapEntries, type Prepared, toPrepared } from "./prepare.js";

const MAX_FILE_BYTES = 16 * MiB;
const MAX_KIB_AHEAD = 24 * 1024;
const TIMEOUT_MS = 10_000;

interface Job {
  files: Pick<Task, "key" | "stamp">[];
  port: MessagePort;
  /** How many KiB have been sent and not yet taken. */
  ahead: Int32Array;
}

interface Delivery {
  index: number;
  kib: number;
  results?: ReadResult<Prepared>[];
}

/** Gives each task a `readAhead`, to be called in task order. Returns a function that ends the thread. */
export function readAhead(tasks: Task[]): (() => void) | undefined {
  if (availableParallelism() < 2) return undefined;
  const { port1: port, port2 } = new MessageChannel();
  const ahead = new Int32Array(new SharedArrayBuffer(4));
  const job: Job = { files: tasks.map(({ key, stamp }) => ({ key, stamp })), port: port2, ahead };
  const thread = new Worker(process.argv[1] as string, { workerData: job, transferList: [port2] });
  thread.on("error", () => {}).unref();
  let reached = -1;
  const take = (index: number): Delivery["results"] => {
    for (let until = Date.now() + TIMEOUT_MS; reached < index; ) {
      const delivery = receiveMessageOnPort(port)?.message as Delivery | undefined;
      if (delivery) {
        Atomics.sub(ahead, 0, delivery.kib);
        reached = delivery.index;
        until = Date.now() + TIMEOUT_MS;
        if (reached === index) return delivery.results;
      } else if (Date.now() < until) sleepSync(1);
      else reached = tasks.length;
    }
    return undefined;
  };
  for (const [index, task] of tasks.entries()) task.readAhead = () => take(index);
  return () => {
    port.close();
    void thread.terminate();
  };
}

function read(backend: Backend, { key, stamp }: Job["files"][number]): Omit<Delivery, "index"> {
  const reader = backend.open(key);
  try {
    if (reader.size > MAX_FILE_BYTES) return { kib: 0 };
    const results = [...mapEntries(reader.from(0), toPrepared)];
    return backend.isUnchanged(key, stamp) ? { results, kib: Math.ceil(reader.size / 1024) } : { kib: 0 };
  } finally {
    reader.close();
  }
}

export function serveReadAhead(backend: Backend): void {
  const { files, port, ahead } = workerData as Job;
  for (const [index, file] of files.entries()) {
    while (Atomics.load(ahead, 0) > MAX_KIB_AHEAD) sleepSync(5);
    let delivery: Delivery = { index, kib: 0 };
    try {
      delivery = { index, ...read(backend, file) };
    } catch {
      // The main thread gets the same error, and records it.
    }
    Atomics.add(ahead, 0, delivery.kib);
    port.postMessage(delivery);
  }
}
