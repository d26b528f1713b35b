import { expect, it } from "vitest";
import { withoutProxies } from "../../support/http.js";
import { serveHttp } from "../../support/mcp.js";
import { tempProject } from "../../support/project.js";
import { hasSandbox } from "../../support/sandbox.js";

const SERVER = `require("node:http")
  .createServer(async (request, response) => response.end("inside " + (await request.toArray()).join("").repeat(100_000)))
  .listen(process.argv[2], "127.0.0.1", () => console.log("ready"));`;

withoutProxies();

it.skipIf(!hasSandbox || process.platform !== "linux")(
  "fetch reaches a server in the sandbox while one has the port, and otherwise the host's",
  async () => {
    const [shared, other] = [await serveHttp(() => new Response("host")), await serveHttp(() => new Response("other"))];
    const project = tempProject({ "server.cjs": SERVER }, { allow: ["sandbox", "network"] });
    const code = `const text = async (url: string, body = "") => (await fetch(url, { method: "POST", body })).text();
      const { details } = await pi.bash('"$1" server.cjs "$2"', { args: [π.node, new URL(π.shared).port], background: true });
      await tasks.watch({ id: details.taskId, match: "ready", timeoutMs: 20_000 });
      const sizes = await Promise.all(["a", "bb", "ccc"].map(async (body) => (await text(π.shared, body)).length));
      const during = [await text(π.shared.replace("127.0.0.1", "localhost")), await text(π.other)];
      await tasks.stop(details.taskId);
      return [sizes, during, await text(π.shared)];`;
    const { text, value } = await project.exec(code, {
      payloads: { node: process.execPath, shared: shared.url, other: other.url },
    });
    expect(value, text).toEqual([[100_007, 200_007, 300_007], ["inside ", "other"], "host"]);
  },
);
