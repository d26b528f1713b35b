// esbuild plugins that shorten the time to a process's first result.
import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import type { Plugin } from "esbuild";

/**
 * esbuild makes a file for each set of lazy modules that share code, and Node spends more on each file than on its
 * content. With `core` imported by every lazy module, all that it imports stays in one.
 */
export function keepTogether(core: string): Plugin {
  const namespace = "lazy";
  return {
    name: "keep-together",
    setup(build) {
      build.onResolve({ filter: /^\./ }, ({ kind, path, resolveDir }) =>
        kind === "dynamic-import" && !resolveDir.includes("node_modules", resolve().length)
          ? { namespace, path: resolve(resolveDir, path) }
          : undefined,
      );
      build.onLoad({ filter: /./, namespace }, ({ path }) => ({
        contents: `import ${JSON.stringify(resolve(core))}; export * from ${JSON.stringify(path)};`,
        resolveDir: ".",
      }));
    },
  };
}

/** These methods of a node, which the checks never call, bring in the whole scanner and the node factory. */
const TOKEN_METHODS = /return get(?:Children|FirstToken|LastToken)\(this, .*/g;
/** Each guard is also made a property of itself, which would count as a use of it. */
const GUARD_ALIASES = /^(\w+)\.Handle = \1;$/gm;

/** Leaves out what is unused of TypeScript's client, which is half of it. */
export const trimCompilerClient: Plugin = {
  name: "trim-compiler-client",
  setup(build) {
    // The client does not say that its modules are free of side effects.
    build.onResolve({ filter: /^\./ }, ({ path, resolveDir }) =>
      /node_modules[\\/]typescript[\\/]dist/.test(resolveDir)
        ? { path: resolve(resolveDir, path), sideEffects: false }
        : undefined,
    );
    build.onLoad({ filter: /node_modules.typescript.dist.*\b(?:node|is)\.generated\.js$/ }, async ({ path }) => ({
      contents: (await readFile(path, "utf8"))
        .replace(TOKEN_METHODS, 'throw new Error("Tokens are not bundled.");')
        .replace(GUARD_ALIASES, ""),
    }));
    // The enums are turned back into TypeScript, so that esbuild inlines their members.
    build.onLoad({ filter: /node_modules.typescript.enums.\w+\.js$/ }, async ({ path }) => {
      const enums = Object.entries<object>(await import(pathToFileURL(path).href)).map(([name, members]) => {
        const named = Object.entries(members).filter(([key]) => Number.isNaN(Number(key)));
        return `export enum ${name} { ${named.map(([key, value]) => `${key} = ${JSON.stringify(value)}`)} }`;
      });
      return { contents: enums.join("\n"), loader: "ts" };
    });
  },
};

/**
 * Importing one of Node's modules loads all its lazy parts, such as Web Crypto, whereas requiring it does not.
 * The `/promises` modules are not even required until one of their functions is called.
 */
export const requireBuiltIns: Plugin = {
  name: "require-built-ins",
  setup(build) {
    const namespace = "built-in";
    // execa is loaded lazily. If it shared these modules, the members that only it uses would load at start-up.
    build.onResolve({ filter: /^node:/ }, ({ kind, path, importer }) =>
      kind === "import-statement" && !/node_modules.execa/.test(importer)
        ? { namespace, path, sideEffects: false }
        : undefined,
    );
    build.onLoad({ filter: /./, namespace }, async ({ path }) => {
      const members = Object.entries(await import(path)).map(([name, member]) => {
        const value = `process.getBuiltinModule("${path}")${name === "default" ? "" : `.${name}`}`;
        const canWait = path.endsWith("/promises") && typeof member === "function" && /^[a-z]/.test(name);
        const binding = canWait ? `(...args) => ${value}(...args)` : `/* @__PURE__ */ (() => ${value})()`;
        return `const $${name} = ${binding}; export { $${name} as ${name} };`;
      });
      return { contents: members.join("\n") };
    });
  },
};
