// One contestant in a process of its own. It runs the programs that it is sent, and reports how long each took.
import { HOST_FUNCTIONS } from "./workloads.js";

export type Request = { sources: string[] };
export type Report = { ms: number; values: unknown[]; addedBytes: number } | { error: string };

type Execute = (source: string) => Promise<unknown>;
const functions = Object.entries(HOST_FUNCTIONS) as [string, (args: unknown) => unknown][];
const GENEROUS = 2 ** 28;

const CONTESTANTS: Record<string, () => Promise<Execute>> = {
  async "fabric-exec"() {
    const { createFabric, defineAction, Type } = await import("fabric-exec");
    const schemas = {
      add: [{ a: Type.Number(), b: Type.Number() }, Type.Number()],
      text: [{ kind: Type.String() }, Type.String()],
      rows: [
        {},
        Type.Array(
          Type.Object({ id: Type.Number(), name: Type.String(), price: Type.Number(), inStock: Type.Boolean() }),
        ),
      ],
      size: [{ data: Type.Any() }, Type.Number()],
      gather: [{}, Type.Number()],
    } as const;
    const actions = functions.map(([name, run]) => {
      const [fields, output] = schemas[name as keyof typeof schemas];
      return [
        name,
        defineAction({
          description: name,
          risk: "read",
          input: Type.Object(fields, { additionalProperties: false }),
          output,
          run,
        }),
      ];
    });
    const fabric = await createFabric({
      providers: [{ name: "host", description: "For the bench.", actions: Object.fromEntries(actions) }],
    });
    return async (code) => {
      const { status, value, text } = await fabric.exec({ code });
      if (status !== "completed") throw new Error(text);
      return value;
    };
  },
  async "pi-codemode"() {
    const { CodemodeSandbox } = await import("@earendil-works/pi-codemode");
    const sandbox = new CodemodeSandbox({
      timeoutMs: 120_000,
      tools: functions.map(([name, execute]) => ({ name, execute })),
    });
    return async (source) => {
      const result = await sandbox.execute(source.replaceAll("host.", "tools."));
      if (!result.ok) throw new Error(result.error.message);
      return result.value;
    };
  },
  async run() {
    const { run, setMaxWorkers } = await import("run");
    setMaxWorkers(128);
    const sizes = {
      memoryLimitBytes: GENEROUS,
      maxHostFunctionArgumentsBytes: GENEROUS,
      maxHostFunctionOutputBytes: GENEROUS,
      maxContinuationBytes: GENEROUS,
    };
    const limits = { timeoutMs: 120_000, maxBridgeRequests: 10_000, maxInFlightBridgeRequests: 10_000, ...sizes };
    return async (source) => {
      const result = await run({ source, hostFunctions: { host: Object.fromEntries(functions) }, limits });
      return result.status === "completed" ? result.value : undefined;
    };
  },
};

const [name = "", firstSource] = process.argv.slice(2);
const execute = await (CONTESTANTS[name] as () => Promise<Execute>)();

async function measure({ sources }: Request): Promise<Report> {
  const baseBytes = process.memoryUsage.rss();
  let peakBytes = baseBytes;
  const sampler = setInterval(() => (peakBytes = Math.max(peakBytes, process.memoryUsage.rss())), 250);
  const start = performance.now();
  try {
    const values = await Promise.all(sources.map(execute));
    return { ms: performance.now() - start, values, addedBytes: peakBytes - baseBytes };
  } catch (error) {
    return { error: `${error}` };
  } finally {
    clearInterval(sampler);
  }
}

process.on("message", async (request: Request) => process.send?.(await measure(request)));
process.on("disconnect", () => process.exit());
process.send?.(await measure({ sources: firstSource === undefined ? [] : [firstSource] }));
