import { expect, onTestFinished } from "vitest";

export const PATIENCE = { timeout: 20_000, interval: 25 };

/** Starts `fabric-exec ui` for a `tempProject`. `get` and `post` give a route's output, and reject with its error. */
export async function openView(project, args = [], spawnOptions = {}) {
  const started = project.startCli(["ui", "--no-open", ...args], spawnOptions);
  await expect.poll(() => started.output.stdout || started.output.stderr, PATIENCE).toMatch(/^http\S+\n/);
  const address = new URL(started.output.stdout.trim());
  const token = address.searchParams.get("token");
  const url = (route, query = {}) => `${address.origin}/api/${route}?${new URLSearchParams({ ...query, token })}`;
  const read = async (response) => {
    const body = await response.json();
    if (!response.ok) throw Object.assign(new Error(body.error.message), { ...body.error, status: response.status });
    return body;
  };
  return {
    ...started,
    address,
    token,
    url,
    get: (route, query = {}) => fetch(url(route, query)).then(read),
    post: (route, body = {}) => fetch(url(route), { method: "POST", body: JSON.stringify(body) }).then(read),
    /** Connects as a page does. The list that it gives grows with each event. */
    async events() {
      const closed = new AbortController();
      onTestFinished(() => closed.abort());
      const { body } = await fetch(url("events"), { signal: closed.signal });
      const events = [];
      const collect = async () => {
        let rest = "";
        for await (const text of body.pipeThrough(new TextDecoderStream())) {
          const blocks = (rest + text).split("\n\n");
          rest = blocks.pop();
          for (const [, name, data] of blocks.map((block) => /^event: (.*)\ndata: (.*)$/s.exec(block) ?? []))
            if (name) events.push({ name, data: JSON.parse(data) });
        }
      };
      collect().catch(() => {});
      return events;
    },
  };
}
