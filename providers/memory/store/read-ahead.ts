// A second thread parses new files while the first feeds SQLite. Whatever it does not deliver, the first reads itself.
import { availableParallelism } from "node:os";
import { MessageChannel, type MessagePort, receiveMessageOnPort, Worker, workerData } from "node:worker_threads";
import { MiB } from "../../../guest-types/limits.js";
import type { Finding, Origin } from "../origin.js";
import { pause } from "./database.js";
import type { Task } from "./ingest.js";
import { mapEntries, type Prepared, prepared } from "./prepare.js";

const MOST_FILE_BYTES = 16 * MiB;
const MOST_KIB_AHEAD = 24 * 1024;
const PATIENCE_MS = 10_000;

interface Job {
  files: Pick<Task, "key" | "stamp">[];
  port: MessagePort;
  /** How many KiB have been sent and not yet taken. */
  ahead: Int32Array;
}

interface Delivery {
  index: number;
  kib: number;
  findings?: Finding<Prepared>[];
}

/** Gives each task a `readAhead`, to be called in their order. Returns the way to end the thread. */
export function readAhead(tasks: Task[]): (() => void) | undefined {
  if (availableParallelism() < 2) return undefined;
  const { port1: port, port2 } = new MessageChannel();
  const ahead = new Int32Array(new SharedArrayBuffer(4));
  const job: Job = { files: tasks.map(({ key, stamp }) => ({ key, stamp })), port: port2, ahead };
  const thread = new Worker(process.argv[1] as string, { workerData: job, transferList: [port2] });
  thread.on("error", () => {}).unref();
  let reached = -1;
  const take = (index: number): Delivery["findings"] => {
    for (let until = Date.now() + PATIENCE_MS; reached < index; ) {
      const delivery = receiveMessageOnPort(port)?.message as Delivery | undefined;
      if (delivery) {
        Atomics.sub(ahead, 0, delivery.kib);
        [reached, until] = [delivery.index, Date.now() + PATIENCE_MS];
        if (reached === index) return delivery.findings;
      } else if (Date.now() < until) pause(1);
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

function read(origin: Origin, { key, stamp }: Job["files"][number]): Omit<Delivery, "index"> {
  const reader = origin.open(key);
  try {
    if (reader.size > MOST_FILE_BYTES) return { kib: 0 };
    const findings = [...mapEntries(reader.from(0), prepared)];
    return origin.isIntact(key, stamp) ? { findings, kib: Math.ceil(reader.size / 1024) } : { kib: 0 };
  } finally {
    reader.close();
  }
}

export function serveReadAhead(origin: Origin): void {
  const { files, port, ahead } = workerData as Job;
  for (const [index, file] of files.entries()) {
    while (Atomics.load(ahead, 0) > MOST_KIB_AHEAD) pause(5);
    let delivery: Delivery = { index, kib: 0 };
    try {
      delivery = { index, ...read(origin, file) };
    } catch {
      // The first thread meets the same fault, and records it.
    }
    Atomics.add(ahead, 0, delivery.kib);
    port.postMessage(delivery);
  }
}
