// A service that holds jobs for a hosted runner. It prints its address, and a test sets each job's state.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const jobs = {};
const waiters = new Set();
const refused = new Set();

function set(id, change) {
  Object.assign(jobs[id], change);
  for (const wake of waiters) wake();
}

const VERBS = {
  start: ({ id, task }) => (jobs[id] = { state: "running", task, calls: jobs[id]?.calls ?? [] }),
  liveness: ({ id }) => jobs[id]?.state ?? "unknown",
  attach() {},
  steer() {},
  followUp() {},
  sleep: ({ id }) => set(id, { state: "sleeping" }),
  wake: ({ id }) => set(id, { state: "running" }),
  stop: ({ id }) => set(id, { state: "cancelled" }),
  /** Answers once the job's state is not `seen`. */
  async next({ id, seen }) {
    while (jobs[id].state === seen) await new Promise((resolve) => waiters.add(resolve));
    return jobs[id];
  },
  set: ({ id, ...change }) => set(id, change),
  refuse: ({ verb, isRefused = true }) => void refused[isRefused ? "add" : "delete"](verb),
  job: ({ id }) => jobs[id],
};
const RECORDED = ["start", "attach", "steer", "followUp", "stop"];

const server = createServer(async (request, response) => {
  const [verb, input] = [request.url.slice(1), await json(request)];
  if (refused.has(verb)) return response.writeHead(503).end();
  const result = await VERBS[verb](input);
  if (RECORDED.includes(verb)) jobs[input.id].calls.push([verb, input.message].filter(Boolean).join(" "));
  response.end(JSON.stringify(result ?? null));
});
server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
