import type { Runtime } from "../../kernel/runtime.js";
import type { Config } from "../config/schema.js";

type Settings = Pick<Config["executor"], "runtime" | "memoryLimitBytes">;

interface Instance extends Settings {
  value: Runtime;
  leases: Set<Promise<unknown>>;
}

/** Holds the runtime that the config asks for. After a config change, the old runtime closes once its programs have ended. */
export class Runtimes {
  #instance: Instance;
  readonly #closing = new Set<Promise<unknown>>();

  /** `settings` is the live config's section. */
  constructor(
    private readonly settings: Settings,
    private readonly create: (settings: Settings) => Runtime,
  ) {
    this.#instance = this.#open();
  }

  get current(): Runtime {
    const { runtime, memoryLimitBytes } = this.#instance;
    if (runtime !== this.settings.runtime || memoryLimitBytes !== this.settings.memoryLimitBytes) {
      this.#retire(this.#instance);
      this.#instance = this.#open();
    }
    return this.#instance.value;
  }

  /** The current runtime, which stays open until `finished` settles. */
  lease(finished: Promise<unknown>): Runtime {
    const runtime = this.current;
    const { leases } = this.#instance;
    const release = (): void => void leases.delete(finished);
    leases.add(finished);
    finished.then(release, release);
    return runtime;
  }

  async close(): Promise<void> {
    this.#retire(this.#instance);
    await Promise.all(this.#closing);
  }

  #open(): Instance {
    const { runtime, memoryLimitBytes } = this.settings;
    return { runtime, memoryLimitBytes, value: this.create(this.settings), leases: new Set() };
  }

  #retire({ value, leases }: Instance): void {
    const closed = Promise.allSettled(leases).then(() => value.close());
    const settled: Promise<unknown> = Promise.allSettled([closed]).then(() => this.#closing.delete(settled));
    this.#closing.add(settled);
  }
}
