// npm run check:integrations
import { startVitest } from "vitest/node";
import { isLoopbackOnly, rerunOnLoopbackOnly } from "../../bench/support/loopback-only.ts";
import { findBinary } from "../../sandbox/binaries/index.ts";
import { env } from "../../vitest.config.ts";
import { installMoto } from "../moto/moto.ts";
import { installLua, installTofu } from "./programs.ts";

// Nothing can be downloaded from inside the namespace.
for (const install of [installLua, installTofu, installMoto, () => findBinary("helm")]) await install();
if (!isLoopbackOnly()) process.exit(await rerunOnLoopbackOnly());

const options = {
  include: ["test/integrations/*.test.ts"],
  env,
  maxWorkers: 1,
  testTimeout: 600_000,
  hookTimeout: 300_000,
};
await startVitest("test", process.argv.slice(2), { ...options, config: false, watch: false });
