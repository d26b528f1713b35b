import { build } from "esbuild";

/** Writes the live view's `app.js` and `app.css` into `folder`, and returns the files that went into them. */
export async function writePage(folder: string): Promise<string[]> {
  const { metafile } = await build({
    entryPoints: [
      { in: "host/ui/page/main.tsx", out: "app" },
      { in: "host/ui/page/app.css", out: "app" },
    ],
    outdir: folder,
    bundle: true,
    format: "esm",
    target: "es2023",
    // esbuild does not read tsconfig.json inside a node_modules, where a git dependency may be built.
    jsx: "automatic",
    jsxImportSource: "preact",
    minify: true,
    legalComments: "none",
    metafile: true,
  });
  return Object.keys(metafile.inputs);
}
