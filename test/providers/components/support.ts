import { expect } from "vitest";
import { tempProject } from "../../support/project.js";

export const CONFIG = ".fabric-exec/config.json";
export const SHOP = { id: "shop", component: "shop.mjs" };
export const settings = (...components) => JSON.stringify({ components });

/** The source of an action that takes anything. */
export const action = (run, risk = "read") =>
  `{ description: "Answers.", risk: "${risk}", input: { type: "object" }, run: ${run} }`;
export const answering = (value) => `export default { actions: { get: ${action(`() => ${value}`)} } };`;

export async function trust(project, ...args) {
  const { code, stdout, stderr } = await project.cli(["trust", ...args]);
  expect(code, stderr).toBe(0);
  return stdout;
}

/** A trusted project with these files and components. */
export async function componentProject(files, components = [SHOP], options = {}) {
  const project = tempProject({ ...files, [CONFIG]: settings(...components) }, { allow: ["execute"], ...options });
  await trust(project);
  return project;
}

export async function resultOf(project, code) {
  const { status, text, value } = await project.exec(code);
  expect(status, text).toBe("completed");
  return value;
}
