// Bundles the program into dist/. Each command is a chunk of its own, loaded when it runs.
import { chmodSync, rmSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { slim } from "./slim.js";

const root = fileURLToPath(new URL("..", import.meta.url));

const options = {
  absWorkingDir: root,
  bundle: true,
  splitting: true,
  platform: "node",
  target: "node20",
  format: "esm",
  mainFields: ["module", "main"],
  // Names stay as written for stack traces. `keepNames` would restore them at a cost to every closure that is made.
  minifyWhitespace: true,
  minifySyntax: true,
  sourcemap: "linked",
  sourcesContent: false,
  banner: {
    js: 'import { createRequire as __createRequire } from "node:module"; const require = __createRequire(import.meta.url);',
  },
  logLevel: "warning",
};

// The simulated AWS uses the whole of each SDK client. In one bundle, the controller would load all of that too.
const sandboxApart = {
  name: "sandbox-apart",
  setup(bundle) {
    bundle.onResolve({ filter: /\/sandbox\/command\.ts$/ }, () => ({ path: "./sandbox/command.js", external: true }));
  },
};

rmSync(`${root}dist`, { recursive: true, force: true });
await Promise.all([
  build({
    ...options,
    // The preload changes the controller's own clock, so the two must share their chunks.
    entryPoints: { ballast: "src/cli/main.ts", "sandbox/preload": "sandbox/time/preload.ts" },
    outdir: "dist",
    plugins: [slim, sandboxApart],
  }),
  build({ ...options, entryPoints: ["sandbox/command.ts"], outdir: "dist/sandbox" }),
]);
chmodSync(`${root}dist/ballast.js`, 0o755);
