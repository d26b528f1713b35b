import type { GuestOutput } from "./protocol.js";
import type { Runtime } from "./runtime.js";

/** This counts a worker's start too, and a machine under load must not make a quick function fail. */
const TIMEOUT_MS = 2000;

/** Calls the source of a synchronous function with one argument, in a program that has no actions. */
export function evaluate(runtime: Runtime, source: string, argument: unknown): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const end = (output: GuestOutput | undefined): void => {
      clearTimeout(timer);
      program.stop();
      if (output?.kind === "return") resolve(output.value);
      else reject(new Error(output?.kind === "fail" ? output.failure.message : "it did not return at once"));
    };
    const timer = setTimeout(end, TIMEOUT_MS);
    // A program's functions are instrumented, so their source may name its hooks.
    const js = `(__fabric) => __fabric.task(async (__task) => (${source})(JSON.parse(π.argument)))`;
    const payloads = { argument: JSON.stringify(argument) };
    const seed = [...crypto.getRandomValues(new Int32Array(8))];
    const program = runtime.start(
      { js, payloads, namespaces: [], customJson: false, seed, clock: [] },
      { onTurn: (outputs) => end(outputs.find(({ kind }) => kind === "return" || kind === "fail")), onLog() {} },
    );
  });
}
