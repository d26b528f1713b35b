import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createSecureServer } from "node:http2";
import { join } from "node:path";
import { inflateRawSync } from "node:zlib";
import { expect, it, onTestFinished } from "vitest";
import { writeFiles } from "../../support/project.js";
import { describeWithTemporal, PATIENCE } from "../../support/temporal.js";

const KEY = "0123456789abcdef".repeat(2);

/** The text, and all that comes of decoding and inflating what looks like base64 in it. */
function decodings(bytes) {
  const texts = [bytes.toString("latin1")];
  if (bytes[0] === 1 && bytes[1] === 0) texts.push(inflateRawSync(bytes.subarray(2)).toString());
  const encoded = texts[0].match(/[A-Za-z0-9+/]{60,}/g) ?? [];
  return [...texts, ...encoded.flatMap((one) => decodings(Buffer.from(one, "base64")))];
}

/** A proxy that needs TLS, a client certificate and the API key. One self-signed certificate serves both sides. */
async function startGuard(folder, target) {
  const [certFile, keyFile] = [join(folder, "cert.pem"), join(folder, "key.pem")];
  const subject = ["-subj", "/CN=temporal.test", "-addext", "subjectAltName=DNS:temporal.test"];
  const flags = ["-x509", "-newkey", "rsa:2048", "-nodes", "-addext", "basicConstraints=critical,CA:FALSE"];
  execFileSync("openssl", ["req", ...flags, ...subject, "-out", certFile, "-keyout", keyFile], { stdio: "ignore" });
  const [cert, key] = [readFileSync(certFile), readFileSync(keyFile)];
  const upstream = connect(`http://${target}`).on("error", () => {});
  const proxy = createSecureServer({ cert, key, ca: cert, requestCert: true }).on("stream", (stream, headers) => {
    stream.on("error", () => {});
    const refusal = { "content-type": "application/grpc", "grpc-status": "16", "grpc-message": "Wrong API key" };
    if (headers.authorization !== "Bearer right") return stream.respond(refusal, { endStream: true });
    const sent = stream.pipe(upstream.request({ ...headers, ":scheme": "http" })).on("error", () => {});
    let trailers = {};
    sent.on("trailers", (last) => (trailers = last));
    sent.on("response", (first) => {
      const endStream = "grpc-status" in first;
      if (stream.destroyed) return;
      stream.respond(first, { endStream, waitForTrailers: !endStream });
      if (!endStream) sent.pipe(stream.on("wantTrailers", () => stream.sendTrailers(trailers)));
    });
    stream.on("close", () => sent.destroy());
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void [proxy.close(), upstream.destroy()]);
  const tls = { caFile: certFile, certFile, keyFile, serverName: "temporal.test" };
  return { address: `127.0.0.1:${proxy.address().port}`, tls };
}

describeWithTemporal("security on Temporal", (newProject, server) => {
  const withKey = (project, name, text) => {
    writeFiles(project.root, { [name]: text });
    return { temporal: { keyFile: join(project.root, name) } };
  };

  it.each([true, false])("what the server keeps is unreadable only with a key (key: %s)", async (hasKey) => {
    const project = newProject();
    const config = hasKey ? withKey(project, "key", KEY) : {};
    await project.worker([], hasKey ? withKey(project, "same", `\uFEFF${KEY}\r\n`) : {});
    const machine = { ...project.elsewhere(config), cwd: project.cwd };
    const code = 'print("SECRET"); await pi.write("a", "SECRET".repeat(9000)); return "SECRET"';
    const id = (await project.cli(["run", "--background", "-e", code], machine)).stdout.trim();
    expect((await project.cli(["runs", "wait", id], machine)).stdout).toContain("SECRET");
    const query = `WorkflowId STARTS_WITH 'fabric-exec/${id}'`;
    const list = async () => JSON.parse((await server.temporal("workflow", "list", "-q", query, "-o", "json")).stdout);
    await expect.poll(async () => (await list()).length, PATIENCE).toBe(2);
    for (const { execution } of await list()) {
      const read = (command) => server.temporal("workflow", command, "-w", execution.workflowId, "-o", "json");
      const kept = Buffer.from((await read("show")).stdout + (await read("describe")).stdout);
      expect(decodings(kept).join().includes("SECRET")).toBe(!hasKey);
    }
  });

  it("a worker with another key leaves a run to one that can read it, and fails it only if there is none", async () => {
    const project = newProject();
    const config = withKey(project, "key", KEY);
    const machine = { ...project.elsewhere(config), cwd: project.cwd };
    const start = async (code) => (await project.cli(["run", "--background", "-e", code], machine)).stdout.trim();
    const wait = (id, where = machine) => project.cli(["runs", "wait", id], where);
    const stranger = await project.worker([]);
    expect((await wait(await start("return 1"))).stderr).toContain("is encrypted, and no key is set");

    stranger.child.kill("SIGTERM");
    await stranger.done;
    await project.worker(["--slots", "1"], config);
    await start(
      'await pi.write("busy", ""); while (!(await pi.exists("go"))) await new Promise((go) => setTimeout(go, 50))',
    );
    await project.until("busy");
    const other = await project.worker([], withKey(project, "other", `${KEY}!`));
    const id = await start("return 42");
    await other.said(`Run ${id}: left to another worker`);
    project.write({ go: "" });
    expect((await wait(id)).stdout).toBe("42\n");
    expect((await wait(id, project.elsewhere())).stderr).toContain("is encrypted, and no key is set");
  });

  it("a worker and a submitter use TLS, a client certificate and an API key", async () => {
    const project = newProject();
    writeFiles(project.root, { right: "right\n", wrong: "wrong\n" });
    const temporal = { ...(await startGuard(project.root, server.address)), apiKeyFile: join(project.root, "right") };
    await project.worker([], { temporal });
    const cli = (args, more = {}) =>
      project.cli(args, { ...project.elsewhere({ temporal: { ...temporal, ...more } }), cwd: project.cwd });
    const id = (await cli(["run", "--background", "-e", "return 42"])).stdout.trim();
    expect((await cli(["runs", "wait", id])).stdout).toBe("42\n");
    expect((await cli(["worker"], { apiKeyFile: join(project.root, "wrong") })).stderr).toContain("Wrong API key");
    expect((await cli(["worker"], { tls: true })).stderr).toMatch(/self.signed certificate/);
  });

  it("a call needs both permissions, and a project's config cannot name a server", async () => {
    const config = JSON.stringify({ temporal: { address: server.address } });
    const project = newProject({ ".fabric-exec/config.json": config }, { allow: ["execute"] });
    const worker = await project.worker([]);
    const code = 'await pi.bash("touch made")';
    expect((await project.wait(await project.submit(code))).status).toBe("failed");
    worker.child.kill("SIGTERM");
    await worker.done;
    await project.worker();
    const machine = { ...project.elsewhere({ approvals: { execute: "deny" } }), cwd: project.cwd };
    const id = (await project.cli(["run", "--background", "-e", code], machine)).stdout.trim();
    expect((await project.wait(id)).error.code).toBe("denied");
    expect(project.read("made")).toBeUndefined();
    writeFiles(project.home, { "config.json": "{}" });
    expect((await project.cli(["worker"])).stderr).toContain("A worker needs a server");
  });
});
