import type { Compiler } from "./compile/compiler.js";
import type { Language, Prepared, Program, Refusal } from "./language.js";
import type { ProgramStart } from "./protocol.js";
import type { Runtime } from "./runtime.js";
import { SpeculativeStart } from "./speculative-start.js";

const REHEARSAL = `const lists = await Promise.all(["a", "b"].map((query) => tools.search({ query })));
  return lists.flat().map((found) => \`\${found.ref}\`.split(".")[0]);`;

/** TypeScript on one runtime. The compiler outlives it, since a change of the runtime need not restart that. */
export class TypeScript implements Language {
  constructor(
    private readonly compiler: Compiler,
    private readonly runtime: Runtime,
  ) {}

  warm(): void {
    this.runtime.warm();
    this.compiler.warm();
  }

  /** Takes a program as far as its first call, which is not made. */
  async rehearse(prepare: (code: string) => Promise<Prepared | undefined>): Promise<void> {
    const prepared = await prepare(REHEARSAL);
    if (!prepared || !this.runtime.hasIdleSandbox) return;
    const running = prepared.start({ onTurn: () => running.stop(), onLog: () => {} });
  }

  async prepare(
    { code, surface, inputs }: Program,
    onEnd?: (release: () => void) => void,
  ): Promise<Prepared | Refusal> {
    const { runtime } = this;
    const startOf = (js: string): ProgramStart => ({ ...inputs, js, customJson: code.includes("toJSON") });
    let speculative: SpeculativeStart | undefined;
    let maySpeculate = onEnd !== undefined;
    onEnd?.(() => {
      maySpeculate = false;
      speculative?.discard();
    });
    const result = await this.compiler.compile({
      code,
      payloadKeys: Object.keys(inputs.payloads),
      surface,
      onTranslated(js) {
        if (maySpeculate && runtime.hasIdleSandbox) speculative ??= new SpeculativeStart(runtime, startOf(js));
      },
    });
    if (!("program" in result)) return result;
    const { js, readsProperty, locate } = result.program;
    return {
      readsProperty,
      locate,
      start(listener) {
        const running = speculative?.adopt(listener) ?? runtime.start(startOf(js), listener);
        speculative = undefined;
        return running;
      },
    };
  }

  close(): Promise<void> {
    return this.runtime.close();
  }
}
