// Builds the guest's type library as one file without comments, because the checker binds each file anew for each program.
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";

const NEWEST = "es2026";
/** Parts of the language's library that the guest does not have. */
const ABSENT = /sharedmemory|decorators|es2025\.intl|es2026\.(?:json|typedarrays)/;

/** The library's `Awaited` infers through each promise's `then`, which is a fifth of the time to check a `Promise.all`. */
const AWAITED = "type Awaited<T> = T extends Promise<infer V> ? Awaited<V> : T extends { then: Function } ? any : T;";

/** These interfaces are marked `out`, so that the checker need not infer their variance for every program. */
const COVARIANT =
  /^interface (?:Promise|PromiseLike|ArrayLike|ConcatArray|Iterable|Iterator\w*|(?:Iterable|Array|Set|Map)Iterator)</gm;

/** The iterator helpers come as a module, which a single global file cannot hold. */
function asGlobal(source: string): string {
  const body = /declare global \{([\s\S]*)\}\s*$/.exec(source)?.[1];
  if (body === undefined) return source;
  return body
    .replace("extends IteratorObjectConstructor {", "{ new <T, R = undefined, N = unknown>(): IteratorObject<T, R, N>;")
    .replace("var Iterator", "declare var Iterator");
}

export async function guestLibrary(require: NodeJS.Require): Promise<string> {
  const native = `@typescript/typescript-${process.platform}-${process.arch}/package.json`;
  const folder = join(dirname(createRequire(require.resolve("typescript/package.json")).resolve(native)), "lib");
  const seen = new Set<string>();
  const parts: string[] = [];

  async function add(name: string): Promise<void> {
    if (seen.has(name) || ABSENT.test(name)) return;
    seen.add(name);
    const source = await readFile(join(folder, `lib.${name}.d.ts`), "utf8");
    for (const [, reference] of source.matchAll(/<reference lib="([^"]+)"/g)) await add(reference as string);
    parts.push(asGlobal(source.replace(/\/\*[\s\S]*?\*\/|\/\/.*/g, "")));
  }

  await add(NEWEST);
  parts.push(await readFile("guest-types/globals.d.ts", "utf8"));
  return parts
    .join("\n")
    .replace(/^type Awaited<T> =.*?\bT;/ms, AWAITED)
    .replace(COVARIANT, "$&out ")
    .replace(/\s*\n\s*/g, "\n");
}
