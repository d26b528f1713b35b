import { once } from "node:events";
import { chmodSync, existsSync, readFileSync, statSync } from "node:fs";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, it, onTestFinished } from "vitest";
import { tempProject, writeFiles } from "../../support/project.js";
import { openView, PATIENCE } from "../../support/view.js";

/** `fetch` does not let a caller set `Host`. */
async function statusOf(url, options = {}) {
  const [response] = await once(request(url, options).end(), "response");
  response.resume();
  return response.statusCode;
}

describe("who may use the view", () => {
  it("every route needs the token", async () => {
    const { address, token } = await openView(tempProject());
    const wrong = [...token].reverse().join("");
    for (const path of ["/", "/app.js", "/app.css", "/api/runs", "/api/events", "/api/now", "/nowhere"])
      for (const query of ["", "?token=", `?token=${wrong}`, `?token=${token}x`, `?token=${"é".repeat(token.length)}`])
        expect(await statusOf(address.origin + path + encodeURI(query)), path + query).toBe(403);
    expect(await statusOf(`${address.origin}/api/runs/x/stop`, { method: "POST" })).toBe(403);
    expect(await (await fetch(address.origin)).text()).toContain("Open the address that `fabric-exec ui` has printed");
  });

  it("the token has only characters that may start the name of a browser's lock", async () => {
    expect((await openView(tempProject())).token).toMatch(/^[0-9a-f]{48}$/);
  });

  it.each([
    [{ host: "rebound.example" }, 403],
    [{ host: "127.0.0.1.rebound.example" }, 403],
    [{ origin: "http://site.example" }, 403],
    [{ origin: "http://127.0.0.1:1" }, 403],
    [{ origin: "null" }, 403],
    [{ host: "localhost:8022", origin: "http://localhost:8022" }, 200],
  ])("with the token, %j gets %i", async (headers, status) => {
    const view = await openView(tempProject());
    expect(await statusOf(view.url("runs"), { headers })).toBe(status);
  });

  it("the page has a strict policy and sets no cookie", async () => {
    const view = await openView(tempProject());
    const { headers } = await fetch(view.address);
    expect(view.address.hostname).toBe("127.0.0.1");
    expect(headers.get("content-security-policy")).toMatch(/^default-src 'none'; script-src 'self';/);
    expect(headers.get("content-security-policy")).not.toMatch(/unsafe|\*/);
    expect(headers.get("set-cookie")).toBeNull();
  });

  it("the browser is given a private file, which no program can read and which goes with the view", async () => {
    const project = tempProject({}, { allow: ["all"] });
    const bin = join(project.root, "bin");
    for (const name of ["xdg-open", "open"]) {
      writeFiles(bin, { [name]: `#!/bin/sh\necho "$@" > ${project.root}/opened\n` });
      chmodSync(join(bin, name), 0o755);
    }
    const view = project.startCli(["ui"], { env: { ...project.env, PATH: `${bin}:${project.env.PATH}` } });
    const opened = () => readFileSync(join(project.root, "opened"), "utf8");
    await expect.poll(opened, PATIENCE).toMatch(/^file:.*\n/);
    const address = new URL(view.output.stdout.trim());
    const file = fileURLToPath(opened().trim());
    expect(opened()).not.toContain(address.searchParams.get("token"));
    expect(readFileSync(file, "utf8")).toContain(address.href);
    expect(statSync(file).mode & 0o077).toBe(0);
    expect((await project.exec("return pi.read(π.file)", { payloads: { file } })).error.code).toBe("denied");
    view.child.kill("SIGINT");
    expect((await view.done).code).toBe(0);
    expect(existsSync(file)).toBe(false);
  });
});

describe("bad input", () => {
  it("names the field, the route or the body", async () => {
    const view = await openView(tempProject());
    await expect(view.get("runs", { limit: "many" })).rejects.toMatchObject({
      status: 400,
      message: expect.stringContaining("/limit"),
    });
    await expect(view.get("runs", { stauts: "failed" })).rejects.toThrow("/stauts");
    await expect(view.get("runs/r_none")).rejects.toMatchObject({ status: 404, code: "unknown_run" });
    await expect(view.get("runs/%E0")).rejects.toMatchObject({ status: 400 });
    await expect(view.get("runs/x/stop")).rejects.toThrow("no route GET /api/runs/x/stop");
    const post = async (body) =>
      (await (await fetch(view.url("runs/x/resume"), { method: "POST", body })).json()).error;
    expect((await post("{")).message).toContain("not JSON");
    expect((await post(JSON.stringify({ code: "x".repeat(3e6) }))).message).toContain("at most 2 MiB");
    expect(await view.get("runs")).toEqual({ runs: [] });
  });

  it("a port that is taken, or is none, is a usage error", async () => {
    const project = tempProject();
    const other = createServer().listen(0, "127.0.0.1");
    onTestFinished(() => void other.close());
    await once(other, "listening");
    const { port } = other.address();
    const taken = await project.cli(["ui", "--no-open", "--port", `${port}`]);
    expect(taken).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining("it is in use") });
    expect(await project.cli(["ui", "--port", "70000"])).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/0 to 65535/),
    });
    other.close();
    expect((await openView(project, ["--port", `${port}`])).address.port).toBe(`${port}`);
  });
});
