// A small and a large job for each provider. The same program goes through every interface.
import { HITS_PER_NEEDLE, needleOf } from "../memory-history.js";
import { CONVERSATIONS, FILES, LINES_PER_FILE } from "./fixture.js";

export interface Job {
  name: string;
  code: string;
  /** All of the text that the model gets, or a pattern for it. */
  expected: string | RegExp;
  /** Only Pi has extensions, and children are Pi processes. */
  needs?: "Pi as the host" | "Pi children";
}

export const EARLIER_RUNS = 200;

const times = (count: number, call: string): string =>
  `(await Promise.all(Array.from({ length: ${count} }, (_, n) => ${call})))`;

export const JOBS: Job[] = [
  { name: "pi: read a line", code: 'return (await pi.read("src/0.ts")).split("\\n")[1]', expected: "const v0_1 = 1;" },
  {
    name: `pi: find and read ${FILES} files`,
    code: `const paths = (await pi.find("*.ts", { full: true })).split("\\n");
      const texts = await Promise.all(paths.map((path) => pi.read(path)));
      return texts.reduce((lines, text) => lines + text.trimEnd().split("\\n").length, 0)`,
    expected: `${FILES * LINES_PER_FILE}`,
  },
  {
    name: "pi: return a 5 MB file",
    code: 'return pi.read("big.log", { full: true })',
    expected: /^first\n.*characters omitted.*\nlast$/s,
  },
  {
    name: `pi: ${FILES} reads in turn, each logged`,
    code: `let n = 0; for (; n < ${FILES}; n++) print(n, (await pi.read("src/" + n + ".ts")).length); return n`,
    expected: `${FILES}`,
  },
  { name: "tools: describe one", code: 'return (await tools.describe("pi.edit")).risk', expected: "write" },
  {
    name: "tools: 200 searches",
    code: `return ${times(200, 'tools.search("sum of two numbers " + n)')}.filter(([best]) => /sum/.test(best.ref)).length`,
    expected: "200",
  },
  { name: "runs: list one", code: "return (await runs.list({ limit: 1 })).length", expected: "1" },
  {
    name: `runs: get ${EARLIER_RUNS}`,
    code: `const listed = await runs.list({ limit: ${EARLIER_RUNS} });
      return new Set((await Promise.all(listed.map(({ id }) => runs.get(id)))).map(({ id }) => id)).size`,
    expected: `${EARLIER_RUNS}`,
  },
  {
    name: "runs: start and join 100",
    code: `return ${times(100, 'runs.start({ code: "return 1" }).then((run) => runs.wait(run))')}.filter(({ value }) => value === 1).length`,
    expected: "100",
  },
  { name: "store: set and get", code: 'await store.set("k", 7); return store.get("k")', expected: "7" },
  {
    name: "store: 100,000 rows",
    code: `await store.set("rows", Array.from({ length: 1e5 }, (_, id) => ({ id, name: "n" + id })));
      return ((await store.get("rows")) as unknown[]).length`,
    expected: "100000",
  },
  {
    name: "tasks: start and join one",
    code: `const { details } = await pi.bash("echo a", { background: true });
      return (await tasks.wait(String(details?.taskId))).output.trim()`,
    expected: "a",
  },
  {
    name: "http: one request",
    code: 'return (await (await fetch(await pi.read("url.txt") + "/10")).text()).length',
    expected: "10",
  },
  {
    name: "http: 200 at once",
    code: `const url = await pi.read("url.txt");
      return ${times(200, 'fetch(url + "/" + n).then((response) => response.text())')}.join("").length`,
    expected: "19900",
  },
  {
    name: "http: 20 MB",
    code: 'return (await (await fetch(await pi.read("url.txt") + "/20000000")).text()).length',
    expected: "20000000",
  },
  {
    name: "mesh: 500 keys",
    code: `await ${times(500, 'mesh.put({ key: "k" + n, value: n })')}; return (await mesh.get({ key: "k499" }))?.value`,
    expected: "499",
  },
  {
    name: "workflow: 1,000 reads in parallel",
    code: `const paths = Array.from({ length: ${FILES} }, (_, n) => "src/" + n + ".ts");
      return (await parallel(paths, (path) => pi.read(path))).length`,
    expected: `${FILES}`,
  },
  {
    name: "schema: one transaction",
    code: `const path = "made/" + Date.now();
      const { hypothesisId } = await schema.hypothesize({ label: "l", summary: "s", evidence: [{ kind: "file_absent", path }] });
      const { certificate = "" } = await schema.verify({ hypothesisId });
      await schema.commit({ hypothesisId, certificate, operations: [{ kind: "write", path, content: "a", expected: { absent: true } }],
        postconditions: [{ kind: "file_contains", path, literal: "a" }] });
      return pi.read(path)`,
    expected: "a",
  },
  {
    name: "memory: recall a word",
    code: `return (await memory.recall({ query: "${needleOf(1)}", scope: "global" })).total`,
    expected: `${HITS_PER_NEEDLE}`,
  },
  {
    name: `memory: find and expand ${CONVERSATIONS} hits`,
    code: `const query = "${Array.from({ length: CONVERSATIONS / HITS_PER_NEEDLE }, (_, n) => needleOf(n)).join(" ")}";
      const { hits } = await memory.recall({ query, scope: "global", pageSize: 100 });
      const pages = await Promise.all(hits.map(({ follow }) => memory.expand({ ...follow.args, before: 2, after: 2 })));
      return pages.filter(({ entries }) => entries.length === 5).length`,
    expected: `${CONVERSATIONS}`,
  },
  { name: "mcp: one call", code: 'return (await mcp.everything.echo({ message: "a" })).text', expected: "Echo: a" },
  {
    name: "mcp: 500 calls at once",
    code: `return ${times(500, 'mcp.everything.echo({ message: "m" + n })')}.filter(({ text }, n) => text === "Echo: m" + n).length`,
    expected: "500",
  },
  {
    name: "mcp: 4 MB there and back",
    code: 'return (await mcp.everything.echo({ message: "é".repeat(2e6) })).content[0].text?.length',
    expected: `${2e6 + "Echo: ".length}`,
  },
  { name: "agents: one child", code: 'return (await agents.run("Task")).text', expected: "done", needs: "Pi children" },
  {
    name: "agents: four children",
    code: `return ${times(4, 'agents.run("Task " + n)')}.map(({ text }) => text).join()`,
    expected: "done,done,done,done",
    needs: "Pi children",
  },
  {
    name: "extensions: one call",
    code: 'return (await extensions.shout({ text: "a" })).text',
    expected: "A",
    needs: "Pi as the host",
  },
  {
    name: "extensions: 500 calls at once",
    code: `return ${times(500, 'extensions.shout({ text: "m" + n })')}.filter(({ text }, n) => text === "M" + n).length`,
    expected: "500",
    needs: "Pi as the host",
  },
];
