import { describe, expect, it } from "vitest";
import { LIMITS } from "../../guest-types/limits.js";
import { tempProject } from "../support/project.js";

const SLACK = 2000;
const nested = (depth) => Array.from({ length: depth }).reduce((inner) => [inner], 0);
const guestNested = (depth) => `Array.from({ length: ${depth} }).reduce<unknown>((inner) => [inner], 0)`;
const many = (count, call) => `await Promise.all(Array.from({ length: ${count} }, () => ${call}))`;
const caught = (call) => `try { await ${call} } catch (error) { if (error.code === "limit_exceeded") throw error }`;

function host() {
  const crowd = { now: 0, most: 0 };
  const action = (run) => ({ description: "For tests.", risk: "read", input: { type: "object" }, run });
  const actions = {
    take: action(() => 1),
    text: action(({ size }) => "x".repeat(size)),
    nested: action(({ depth }) => nested(depth)),
    linger: action(async () => {
      crowd.most = Math.max(crowd.most, ++crowd.now);
      await new Promise((resolve) => setTimeout(resolve, 1500));
      crowd.now--;
    }),
  };
  return { crowd, provider: { name: "host", description: "For tests.", actions } };
}

/** Each is tried at its limit and just past it. `slack` is for those whose measure takes in what wraps the input. */
const CASES = [
  { name: "code", limit: LIMITS.codeChars, input: (n) => ({ code: "return 1 //".padEnd(n, "x") }), cli: true },
  {
    name: "nesting of code",
    limit: LIMITS.syntaxDepth,
    slack: 5,
    input: (n) => ({ code: `return ${"[".repeat(n)}${"]".repeat(n)}` }),
    cli: true,
  },
  {
    name: "size of the payloads",
    limit: LIMITS.valueBytes,
    names: "64 MiB",
    input: (n) => ({ code: "return π.a.length", payloads: { a: "x".repeat(n - 1) } }),
    cli: true,
  },
  {
    name: "number of payloads",
    limit: LIMITS.payloads,
    input: (n) => ({
      code: "return π.p0",
      payloads: Object.fromEntries(Array.from(Array(n), (_, i) => [`p${i}`, ""])),
    }),
  },
  {
    name: "a payload's name",
    limit: LIMITS.nameChars,
    input: (n) => ({ code: "return 1", payloads: { ["p".repeat(n)]: "" } }),
    cli: true,
  },
  { name: "a ref", limit: LIMITS.nameChars, input: (n) => ({ code: caught(`tools.call({ ref: "x".repeat(${n}) })`) }) },
  {
    name: "a run's id",
    limit: LIMITS.nameChars,
    input: (n) => ({ code: caught(`runs.get({ id: "x".repeat(${n}) })`) }),
  },
  {
    name: "a path",
    limit: LIMITS.pathChars,
    input: (n) => ({ code: caught(`pi.read("".padEnd(${n}, "x/"))`) }),
    cli: true,
  },
  ...Object.entries({
    "an argument": (n) => `await host.take({ text: "x".repeat(${n}) })`,
    "a result": (n) => `return (await host.text({ size: ${n} })).length`,
    "the returned value": (n) => `return "x".repeat(${n})`,
    "keys that records share": (n) =>
      `const key = "k".repeat(${Math.floor(n / 4096)}); await host.take({ rows: Array.from(Array(4096), () => ({ [key]: 1 })) })`,
  }).map(([name, code]) => ({
    name: `size of ${name}`,
    limit: LIMITS.valueBytes,
    names: "64 MiB",
    slack: name.startsWith("keys") ? 100_000 : SLACK,
    input: (n) => ({ code: code(n) }),
    cli: name === "the returned value",
  })),
  ...Object.entries({
    "an argument": (n) => `await host.take({ list: ${guestNested(n)} })`,
    "a result": (n) => `return await host.nested({ depth: ${n} }) && 1`,
    "the returned value": (n) => `return ${guestNested(n)}`,
  }).map(([name, code]) => ({
    name: `nesting of ${name}`,
    limit: LIMITS.valueDepth,
    slack: 3,
    input: (n) => ({ code: code(n) }),
    cli: name === "the returned value",
  })),
  {
    name: "calls in a run",
    limit: LIMITS.callsPerRun,
    input: (n) => ({
      code: `for (let left = ${n}; left > 0; left -= 1000) ${many("Math.min(left, 1000)", "host.take({})")}`,
    }),
  },
  {
    name: "pending timers",
    limit: LIMITS.pendingTimers,
    input: (n) => ({ code: `${many(n, "new Promise((resolve) => setTimeout(resolve, 1))")}; return 1` }),
    cli: true,
  },
];

function throughCli(project, runtime) {
  return async ({ code, payloads = {} }) => {
    const flags = Object.entries(payloads).flatMap(([name, text]) => {
      project.write({ "payload.txt": text });
      return ["--payload-file", `${name}=payload.txt`];
    });
    const ended = await project.cli(["run", "-", "-q", "--runtime", runtime, ...flags], { input: code });
    return { status: ended.code === 0 ? "completed" : "failed", text: ended.stderr };
  };
}

describe.each(["quickjs", "native"])("on %s", (runtime) => {
  const open = (provider) => tempProject({}, { providers: [provider], config: { executor: { runtime } } });

  async function tryBothSides({ limit, slack = 0, names = `${limit}`, input }, exec) {
    const below = await exec(input(limit - slack));
    expect(below.status, below.text.slice(0, 500)).toBe("completed");
    const past = await exec(input(limit + (slack || 1)));
    expect(past.status).toMatch(/rejected|failed/);
    expect(past.text.slice(0, 2000)).toContain(names);
  }

  it.each(CASES)("the library holds to the limit on $name", { timeout: 120_000 }, async (limit) => {
    const fabric = await open(host().provider).fabric();
    await tryBothSides(limit, (input) => fabric.exec(input));
  });

  it.each(CASES.filter(({ cli }) => cli))(
    "the CLI holds to the limit on $name",
    { timeout: 120_000 },
    async (limit) => {
      await tryBothSides(limit, throughCli(tempProject(), runtime));
    },
  );

  it("short keys that many records share do not count", { timeout: 60_000 }, async () => {
    const code = `const keys = [..."abcdefghij"].map((letter) => letter.repeat(64));
      const row = Object.fromEntries(keys.map((key) => [key, 1]));
      return host.take({ rows: Array.from(Array(110_000), () => ({ ...row })) })`;
    expect((await open(host().provider).exec(code, { timeoutMs: 30_000 })).text).toBe("1");
  });

  it("an error with a message past the limit still ends the run", { timeout: 60_000 }, async () => {
    const code = `throw new Error("x".repeat(${LIMITS.valueBytes + SLACK}))`;
    expect((await open(host().provider).exec(code, { timeoutMs: 30_000 })).error.code).toBe("program_error");
  });

  it("calls past the number in flight wait their turn", async () => {
    const { crowd, provider } = host();
    const { calls } = await open(provider).exec(many(LIMITS.callsInFlight + 1, "host.linger({})"));
    expect(calls.filter(({ outcome }) => outcome === "succeeded")).toHaveLength(LIMITS.callsInFlight + 1);
    expect(crowd.most).toBe(LIMITS.callsInFlight);
  });

  it.each([
    ["lines", LIMITS.logLines, (n) => `for (let i = 0; i < ${n}; i++) print(i)`],
    ["characters", LIMITS.logChars, (n) => `print("x".repeat(${n}))`],
  ])("logs end with a line that names the limit on %s", async (_, limit, code) => {
    const project = open(host().provider);
    const [below, past] = [await project.exec(code(limit)), await project.exec(code(limit + 1))];
    expect(past.status).toBe("completed");
    expect(past.logs.slice(0, -1).join().length).toBe(below.logs.join().length);
    expect(past.logs.at(-1)).toContain(`${limit}`);
  });
});

it("names the memory's limit for a value that fits its own but not the memory", async () => {
  const project = tempProject({}, { config: { executor: { memoryLimitBytes: 256 * 2 ** 20 } } });
  expect((await project.exec('return "x".repeat(48 * 2 ** 20)')).status).toBe("completed");
  expect((await project.exec('return "x".repeat(63 * 2 ** 20)')).text).toContain("executor.memoryLimitBytes");
});

it("counts the payloads that a resumed run carries over", async () => {
  const project = tempProject();
  const half = "x".repeat(LIMITS.valueBytes / 2);
  const { runId } = await project.exec('await pi.write("a", "")', { payloads: { a: half } });
  expect((await project.exec("return 1", { resume: runId, payloads: { b: half } })).text).toContain("64 MiB");
});
