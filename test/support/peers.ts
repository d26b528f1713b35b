import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { ROOT, start, tempProject } from "./project.js";

export const PATIENT = { timeout: 20_000 };

/** `peer.agents.steer(args)` and `peer.mesh.put(args)` are calls through that Fabric's gate. */
export function withActions(fabric) {
  const actionsOf = (provider) =>
    new Proxy({}, { get: (_, name) => (args) => fabric.call(`${provider}.${name}`, args) });
  const texts = () => fabric.takeResults().map(({ message }) => message.text);
  return {
    fabric,
    id: fabric.participant.id,
    agents: actionsOf("agents"),
    mesh: actionsOf("mesh"),
    pi: actionsOf("pi"),
    texts,
  };
}

/** Adds `join`, which opens a root in this process, and `joinApart`, which starts one in another. */
export function withPeers(project) {
  project.join = async (name, { participant, ...more } = {}) =>
    withActions(
      await project.open({ participant: { name, sessionId: name, ...participant }, onResultWaiting() {}, ...more }),
    );
  /** The process runs `code`, and then stays until it is killed. */
  project.joinApart = async (name, code = "") => {
    const args = [join(ROOT, "test/fixtures/mesh/root.mjs"), name, code];
    const host = start(process.execPath, args, { cwd: project.cwd, env: project.env });
    onTestFinished(() => void host.child.kill("SIGKILL"));
    await expect.poll(() => host.output.stdout + host.output.stderr, PATIENT).toBe("completed\n");
    return { ...host, id: `session:${name}`, kill: () => host.child.kill("SIGKILL") && host.done };
  };
  return project;
}

export const peerProject = (files = {}, options = {}) =>
  withPeers(tempProject(files, { allow: ["agent"], ...options }));

export const rejection = (code, text = "") => ({ code, message: expect.stringContaining(text) });

/** The roots `a` and `b`, and their project. */
export async function twoRoots(options = {}, files = {}) {
  const project = peerProject(files, options);
  return [await project.join("a"), await project.join("b"), project];
}
