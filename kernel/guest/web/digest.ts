import { task } from "../promises.js";
import { isBytes, stageBytes } from "./bytes.js";
import { callBuiltin } from "./call-builtin.js";
import { domError } from "./dom-error.js";

export function digest(algorithm: string | { name: string }, data: unknown): Promise<ArrayBuffer> {
  return task(async () => {
    if (!isBytes(data)) throw new TypeError("crypto.subtle.digest takes bytes. For text, pass Buffer.from(text).");
    const name = `${typeof algorithm === "object" ? algorithm.name : algorithm}`;
    if (/^SHA-(?:1|256|384|512)$/i.test(name)) return callBuiltin("digest", name.replace("-", ""), stageBytes(data));
    throw domError("NotSupportedError", `There is no digest "${name}". Use SHA-1, SHA-256, SHA-384 or SHA-512.`);
  });
}
