import type { Kernel } from "../../guest-types/kernels.js";
import type { Language } from "../../kernel/language.js";
import type { Config } from "../config/schema.js";

export type LanguageSettings = Pick<Config["executor"], "kernel" | "runtime" | "memoryLimitBytes">;

interface Instance extends LanguageSettings {
  language: Language;
  leases: Set<Promise<unknown>>;
}

/** Holds each language that is in use, as the config asks for it. After a change, the old one closes once its programs have ended. */
export class Languages {
  readonly #instances = new Map<Kernel, Instance>();
  readonly #closing = new Set<Promise<unknown>>();

  /** `settings` is the live config's section. */
  constructor(
    private readonly settings: LanguageSettings,
    private readonly create: (settings: LanguageSettings) => Language,
  ) {}

  /** The language, which stays open until `finished` settles. */
  lease(kernel: Kernel, finished?: Promise<unknown>): Language {
    const { language, leases } = this.#current(kernel);
    if (!finished) return language;
    const release = (): void => void leases.delete(finished);
    leases.add(finished);
    finished.then(release, release);
    return language;
  }

  async close(): Promise<void> {
    for (const instance of this.#instances.values()) this.#retire(instance);
    await Promise.all(this.#closing);
  }

  #current(kernel: Kernel): Instance {
    const { runtime, memoryLimitBytes } = this.settings;
    const earlier = this.#instances.get(kernel);
    if (earlier?.runtime === runtime && earlier.memoryLimitBytes === memoryLimitBytes) return earlier;
    const settings = { kernel, runtime, memoryLimitBytes };
    const instance: Instance = { ...settings, language: this.create(settings), leases: new Set() };
    this.#instances.set(kernel, instance);
    if (earlier) this.#retire(earlier);
    return instance;
  }

  #retire({ language, leases }: Instance): void {
    const closed = Promise.allSettled(leases).then(() => language.close());
    const settled: Promise<unknown> = Promise.allSettled([closed]).then(() => this.#closing.delete(settled));
    this.#closing.add(settled);
  }
}
