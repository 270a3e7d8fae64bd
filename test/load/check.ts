// npm run check:load
import { expect } from "vitest";
import { isLoopbackOnly, rerunOnLoopbackOnly } from "../../bench/support/loopback-only.ts";
import { findBinary } from "../../sandbox/binaries/index.ts";
import { TrafficChecker } from "../../sandbox/checker/index.ts";
import { getThrough } from "../../sandbox/dataplane/client.ts";
import { type DataPlane, startDataPlane } from "../../sandbox/dataplane/index.ts";
import { Teardown } from "../../sandbox/host/teardown.ts";
import { gateInjectionLabel } from "../../sandbox/webhook.ts";
import { targetGroupBindings } from "../../src/api/binding.ts";
import { ingresses } from "../../src/api/resources.ts";
import { preStopKey } from "../../src/balancing/targets/decide/pre-stop.ts";
import { seconds, sleep } from "../../src/common/clock.ts";
import { messageOf } from "../../src/common/errors.ts";
import { eventually, startWorld, type World } from "../support/world.ts";
import { installAutocannon, startLoad } from "./autocannon.ts";
import { type Change, changes, groupTag, patienceMs } from "./changes.ts";

const speed = 10;
/** The TTL of a load balancer's DNS record. */
const dnsMs = seconds(60);

/** These only bring the scale-down forward. */
const flags = [
  `--node-group-auto-discovery=asg:tag=${groupTag}`,
  "--scale-down-unneeded-time=30s",
  "--scale-down-delay-after-add=30s",
  "--unremovable-node-recheck-timeout=30s",
];

const settings = {
  defaults: { flags: [], labels: {} },
  unprotected: {
    flags: ["--replacement-overlap=0s", "--min-target-group-drain-time=0s", "--max-target-drain-time=0s"],
    labels: { [gateInjectionLabel]: "disabled", [preStopKey]: "disabled" },
  },
};
type Setting = keyof typeof settings;

async function underLoad(world: World, plane: DataPlane, checker: TrafficChecker, change: Change, setting: Setting) {
  const space = await world.namespace({ name: change.name, labels: settings[setting].labels });
  await change.prepare?.(world, space);
  await space.service("web");
  await space.ingress("web");
  await eventually(async () => expect(await space.list(targetGroupBindings)).toHaveLength(1));
  await space.deployment("web", change.app);
  let hostname = await space.hostname("web");
  const isServed = async () => expect((await getThrough(plane.proxy, hostname, hostname)).status).toBe(200);
  await eventually(isServed, patienceMs);
  await sleep(world.clock, dnsMs);

  const following = setInterval(async () => {
    const [address] = (await space.get(ingresses, "web")).status?.loadBalancer?.ingress ?? [];
    world.clock.after(dnsMs, () => {
      hostname = address?.hostname ?? hostname;
    });
  }, 100);
  const before = (await checker.losses(space.name)).length;
  const stop = await startLoad(plane, () => hostname);
  try {
    await change.make(world, space, hostname);
    // Until DNS and every node have caught up.
    await sleep(world.clock, dnsMs + seconds(30));
  } finally {
    clearInterval(following);
  }
  const tally = await stop();
  const predicted = [...new Set((await checker.losses(space.name)).slice(before).map(({ kind }) => kind))];
  const shouldLose = setting === "unprotected";
  const passed =
    tally.errors > 0 === shouldLose && predicted.length > 0 === shouldLose && tally.requests > tally.errors;
  return { setting, change: change.name, ...tally, predicted: predicted.join(", ") || "nothing", passed };
}

async function play(setting: Setting) {
  const teardown = new Teardown();
  try {
    const controller = { flags: [...flags, ...settings[setting].flags] };
    const world = await startWorld({ aws: { profile: "realistic" }, speed, controller });
    teardown.add(() => world.stop());
    const plane = await startDataPlane(world);
    teardown.add(() => plane.stop());
    const checker = new TrafficChecker(world, { dnsMs });
    teardown.add(() => checker.stop());
    const row = (change: Change) =>
      underLoad(world, plane, checker, change, setting).catch((error: unknown) => {
        console.error(`${change.name} could not be carried out: ${messageOf(error)}`);
        return { setting, change: change.name, passed: false };
      });
    return await Promise.all(changes.map(row));
  } finally {
    await teardown.run();
  }
}

async function main(asked: readonly string[]): Promise<number> {
  const chosen = Object.keys(settings).filter((name) => asked.length === 0 || asked.includes(name));
  if (chosen.length < asked.length) {
    console.error("Usage: npm run check:load -- [defaults] [unprotected]");
    return 2;
  }
  // Nothing can be downloaded from inside the namespace.
  await installAutocannon();
  await findBinary("helm");
  if (!isLoopbackOnly()) return rerunOnLoopbackOnly();
  const rows = [];
  for (const setting of chosen) {
    console.error(`Four changes under load: ${setting} ...`);
    rows.push(...(await play(setting)));
  }
  console.table(rows);
  return rows.every(({ passed }) => passed) ? 0 : 1;
}

process.exit(await main(process.argv.slice(2)));
