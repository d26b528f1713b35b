// Each program is plain JavaScript, which all three contestants take. `n` makes its source differ on every iteration.

export interface Workload {
  name: string;
  /** The least ratio to the better peer that the project aims for. */
  goal: number;
  iterations: number;
  source(n: number): string;
  expected(n: number): unknown;
}

const MEGABYTE = 1_000_000;
const TEXTS = {
  ascii: "lorem ipsum\n".repeat(MEGABYTE / 10).slice(0, MEGABYTE),
  wide: "größe 寸法 ok\n".repeat(MEGABYTE / 10).slice(0, MEGABYTE / 2),
};
const ROWS = Array.from({ length: 10_000 }, (_, id) => ({
  id,
  name: `item ${id}`,
  price: id / 4,
  inStock: id % 3 === 0,
}));

/** What programs call, as `host.<name>`. */
export const HOST_FUNCTIONS = {
  add: ({ a, b }: { a: number; b: number }): number => a + b,
  text: ({ kind }: { kind: keyof typeof TEXTS }): string => TEXTS[kind],
  rows: (): object[] => ROWS,
  size: ({ data }: { data: { length: number } }): number => data.length,
  pause: ({ ms }: { ms: number }): Promise<number> => new Promise((resolve) => setTimeout(resolve, ms, ms)),
};

const stringsIn = (kind: keyof typeof TEXTS, label: string): Workload => ({
  name: `Ten 1 MB strings in, ${label}`,
  goal: 4,
  iterations: 15,
  source: (n) =>
    `let total = ${n}; for (let i = 0; i < 10; i++) total += (await host.text({ kind: "${kind}" })).length; return total;`,
  expected: (n) => n + 10 * TEXTS[kind].length,
});

const stringsOut = (kind: keyof typeof TEXTS, label: string): Workload => ({
  name: `Ten 1 MB strings out, ${label}`,
  goal: 4,
  iterations: 5,
  source: (n) => `const data = ${JSON.stringify(TEXTS[kind].slice(0, 100))}.repeat(${TEXTS[kind].length / 100});
    let total = ${n}; for (let i = 0; i < 10; i++) total += await host.size({ data }); return total;`,
  expected: (n) => n + 10 * TEXTS[kind].length,
});

const computing = (name: string, body: string): Workload => ({
  name: `Computing: ${name}`,
  goal: 1,
  iterations: 9,
  source: (n) => `${body}\nreturn result + ${n};`,
  expected: (n) => new Function(`${body}\nreturn result;`)() + n,
});

const LOG = `const log = Array.from({ length: 20000 }, (_, i) => "2026-01-01 worker-" + (i % 7) + " took " + ((i * 7919) % 1000) + " ms").join("\\n");`;

export const SMALL: Workload = {
  name: "Small program with 6 calls",
  goal: 2,
  iterations: 150,
  source: (n) => `const first = await host.add({ a: ${n}, b: 1 });
    const parts = await Promise.all([1, 2, 3, 4].map((b) => host.add({ a: first, b })));
    const sum = parts.reduce((total, part) => total + part, 0);
    return { sum: await host.add({ a: sum, b: 0 }), label: \`run \${first}\` };`,
  expected: (n) => ({ sum: 4 * (n + 1) + 10, label: `run ${n + 1}` }),
};

export const WORKLOADS: Workload[] = [
  SMALL,
  {
    name: "1,000 calls in turn",
    goal: 2,
    iterations: 15,
    source: (n) => `let sum = ${n}; for (let i = 0; i < 1000; i++) sum = await host.add({ a: sum, b: 1 }); return sum;`,
    expected: (n) => n + 1000,
  },
  {
    name: "1,000 calls at once",
    goal: 4,
    iterations: 15,
    source: (n) =>
      `const sums = await Promise.all(Array.from({ length: 1000 }, (_, b) => host.add({ a: ${n}, b }))); return sums[999];`,
    expected: (n) => n + 999,
  },
  stringsIn("ascii", "ASCII"),
  stringsIn("wide", "not ASCII"),
  stringsOut("ascii", "ASCII"),
  stringsOut("wide", "not ASCII"),
  {
    name: "10,000 rows in",
    goal: 2,
    iterations: 15,
    source: (n) => `const rows = await host.rows({}); return rows.length + rows[9999].id + ${n};`,
    expected: (n) => n + 19_999,
  },
  {
    name: "10,000 rows out",
    goal: 2,
    iterations: 15,
    source: (
      n,
    ) => `const data = Array.from({ length: 10000 }, (_, id) => ({ id, name: "item " + id, price: id / 4, inStock: id % 3 === 0 }));
      return (await host.size({ data })) + ${n};`,
    expected: (n) => n + 10_000,
  },
  computing(
    "splitting",
    `${LOG} const result = log.split("\\n").map((line) => line.split(" ")).filter((words) => words[1] === "worker-3").length;`,
  ),
  computing("regex", `${LOG} const result = [...log.matchAll(/worker-(\\d) took (\\d{3}) ms/g)].length;`),
  computing(
    "sorting",
    "const result = Array.from({ length: 30000 }, (_, i) => (i * 7919) % 10007).sort((a, b) => a - b)[15000];",
  ),
  computing(
    "JSON",
    `const result = JSON.parse(JSON.stringify(Array.from({ length: 15000 }, (_, id) => ({ id, tags: ["a", "b"] })))).length;`,
  ),
];

export const PARKED = {
  programs: 100,
  source: (n: number): string => `return (await host.pause({ ms: 8000 })) + ${n};`,
};
