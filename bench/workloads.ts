// Each program is plain JavaScript, which all three contestants take. `n` makes its source differ on every iteration.

export interface Workload {
  name: string;
  /** The least ratio to the better peer that the project aims for. */
  goal: number;
  source(n: number): string;
  expected(n: number): unknown;
}

const MEGABYTE = 1_000_000;
const PARKED_PROGRAMS = 100;
const logLine = (i: number): string => `2026-01-01 12:00:00 INFO worker-${i % 7} took ${(i * 7919) % 1000} ms\n`;
// The peers ignore locales, so these names have the same order by locale and by code point.
const nameOf = (i: number): string =>
  [...`${10_000 + ((i * 7919) % 90_000)}`]
    .map((digit, place) => `${(place === 0 ? "BDFGKLMNRS" : "bdfgklmnrs")[Number(digit)]}${"aeiou"[place]}`)
    .join("");
const TEXTS = {
  ascii: "lorem ipsum\n".repeat(MEGABYTE / 10).slice(0, MEGABYTE),
  wide: "größe 寸法 ok\n".repeat(MEGABYTE / 10).slice(0, MEGABYTE / 2),
  log: Array.from({ length: 22_000 }, (_, i) => logLine(i))
    .join("")
    .slice(0, MEGABYTE),
  names: Array.from({ length: 10_000 }, (_, i) => nameOf(i)).join(","),
};
const ROWS = Array.from({ length: 10_000 }, (_, id) => ({
  id,
  name: `item ${id}`,
  price: id / 4,
  inStock: id % 3 === 0,
}));

const parked: ((value: number) => void)[] = [];

/** Resolves once all the parked programs have called it and their memory has been sampled, or else after 8 s. */
function gather(): Promise<number> {
  return new Promise((resolve) => {
    setTimeout(resolve, 8000, 0);
    if (parked.push(resolve) < PARKED_PROGRAMS) return;
    for (const release of parked) setTimeout(release, 600, 0);
  });
}

/** What programs call, as `host.<name>`. */
export const HOST_FUNCTIONS = {
  add: ({ a, b }: { a: number; b: number }): number => a + b,
  text: ({ kind }: { kind: keyof typeof TEXTS }): string => TEXTS[kind],
  rows: (): object[] => ROWS,
  size: ({ data }: { data: { length: number } }): number => data.length,
  gather,
};

const stringsIn = (kind: keyof typeof TEXTS, label: string): Workload => ({
  name: `Ten 1 MB strings in, ${label}`,
  goal: 20,
  source: (n) =>
    `let total = ${n}; for (let i = 0; i < 10; i++) total += (await host.text({ kind: "${kind}" })).length; return total;`,
  expected: (n) => n + 10 * TEXTS[kind].length,
});

const stringsOut = (kind: keyof typeof TEXTS, label: string): Workload => ({
  name: `Ten 1 MB strings out, ${label}`,
  goal: 4,
  source: (n) => `const data = ${JSON.stringify(TEXTS[kind].slice(0, 100))}.repeat(${TEXTS[kind].length / 100});
    let total = ${n}; for (let i = 0; i < 10; i++) total += await host.size({ data }); return total;`,
  expected: (n) => n + 10 * TEXTS[kind].length,
});

/** `body` sets `result`. It is run in plain Node too, for the expected value. */
const computing = (name: string, goal: number, body: string, kind?: keyof typeof TEXTS): Workload => ({
  name,
  goal,
  source: (n) => `${kind ? `const text = await host.text({ kind: "${kind}" });` : ""} ${body}\nreturn result + ${n};`,
  expected: (n) => new Function("text", `${body}\nreturn result;`)(kind && TEXTS[kind]) + n,
});

export const SMALL: Workload = {
  name: "Small program with 6 calls",
  goal: 2,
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
    source: (n) => `let sum = ${n}; for (let i = 0; i < 1000; i++) sum = await host.add({ a: sum, b: 1 }); return sum;`,
    expected: (n) => n + 1000,
  },
  {
    name: "1,000 calls at once",
    goal: 4,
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
    goal: 5,
    source: (n) => `const rows = await host.rows({}); return rows.length + rows[9999].id + ${n};`,
    expected: (n) => n + 19_999,
  },
  {
    name: "10,000 rows out",
    goal: 2,
    source: (
      n,
    ) => `const data = Array.from({ length: 10000 }, (_, id) => ({ id, name: "item " + id, price: id / 4, inStock: id % 3 === 0 }));
      return (await host.size({ data })) + ${n};`,
    expected: (n) => n + 10_000,
  },
  computing("Splitting 1 MB by a regex", 3, "const result = text.split(/\\r?\\n/).length;", "log"),
  computing(
    "Matching over 1 MB",
    3,
    "const result = [...text.matchAll(/worker-(\\d) took (\\d{3}) ms/g)].length;",
    "log",
  ),
  computing(
    "Sorting 10,000 names by localeCompare",
    2,
    'const result = text.split(",").sort((a, b) => a.localeCompare(b))[5000];',
    "names",
  ),
  computing(
    "Sorting 30,000 numbers",
    1,
    "const result = Array.from({ length: 30000 }, (_, i) => (i * 7919) % 10007).sort((a, b) => a - b)[15000];",
  ),
  computing(
    "JSON of 15,000 rows, there and back",
    1,
    `const result = JSON.parse(JSON.stringify(Array.from({ length: 15000 }, (_, id) => ({ id, tags: ["a", "b"] })))).length;`,
  ),
];

export const PARKED = {
  programs: PARKED_PROGRAMS,
  source: (n: number): string => `return (await host.gather({})) + ${n};`,
};
