// The migrations that `npm run check:migrate` makes. Each begins and ends with upstream in charge.
import { expect } from "vitest";
import type { Call } from "../../sandbox/aws/index.ts";
import type { DataPlane } from "../../sandbox/dataplane/index.ts";
import { GuardedProcess } from "../../sandbox/host/process.ts";
import { deployments } from "../../src/api/resources.ts";
import { packagePath } from "../../src/common/package-path.ts";
import { countOf } from "../../src/common/text.ts";
import { commandAccessKeyId } from "../support/command.ts";
import { eventually, type Space, type World } from "../support/world.ts";
import { fetchFrom, isRolledOut, keepRollingOut } from "./clients.ts";
import {
  type Charts,
  commandEnvironment,
  helmIn,
  image,
  installedState,
  installUpstream,
  migrate,
  mustMigrate,
  names,
  sharedObjects,
} from "./scene.ts";

export interface Stage {
  readonly world: World;
  readonly plane: DataPlane;
  readonly shop: Space;
  readonly charts: Charts;
  /** Stops asking the webhooks meanwhile. */
  withoutAdmission(work: () => Promise<unknown>): Promise<void>;
}

export const patienceMs = 300_000;
const until = <T>(check: () => T | Promise<T>) => eventually(check, patienceMs);
const authorOf = ({ userAgent }: Call) => (/ballast/i.test(userAgent) ? "Ballast" : "upstream");

function callsFromNow({ aws }: World): () => Call[] {
  const last = aws.calls.at(-1)?.sequence ?? 0;
  return () => aws.calls.filter(({ sequence, accessKeyId }) => sequence > last && accessKeyId !== commandAccessKeyId);
}

/** Silence counts only once the new leader has read every load balancer and the group. */
async function hasLooked(calls: () => Call[], author: string): Promise<void> {
  await until(() => {
    const own = calls().filter((call) => authorOf(call) === author);
    const balancers = own.filter(({ operation }) => operation === "DescribeListeners");
    expect(new Set(balancers.map(({ input }) => input.LoadBalancerArn)).size).toBe(3);
    expect(own.map(({ operation }) => operation)).toContain("DescribeAutoScalingGroups");
  });
  await new Promise((resolve) => setTimeout(resolve, 15_000));
}

const writesIn = (calls: Call[]) => calls.filter(({ write }) => write);
const described = (calls: Call[]) =>
  calls.map((call) => `${authorOf(call)} ${call.operation} ${JSON.stringify(call.input)}`);

async function quiet({ world }: Stage): Promise<string> {
  const [before, calls] = [await installedState(world), callsFromNow(world)];
  const listing = await mustMigrate(world);
  console.error(listing);
  expect(listing).toContain("The plan for 3 load balancers and 3 bindings has no write to AWS");
  expect(await installedState(world)).toEqual(before);

  await mustMigrate(world, "--apply", image);
  await hasLooked(calls, "Ballast");
  expect(await mustMigrate(world, "--apply")).toContain("Nothing is left to do");
  const sinceRollback = callsFromNow(world);
  await mustMigrate(world, "--rollback");
  await hasLooked(sinceRollback, "upstream");
  expect(await mustMigrate(world, "--rollback")).toContain("Nothing is left to do");
  expect(described(writesIn(calls()))).toEqual([]);
  expect(await installedState(world)).toEqual(before);
  return `no write to AWS among ${countOf(calls().length, "call")}, and upstream's objects are as they were`;
}

/** Kills it, and any helm that it runs, as soon as it begins a step for the first time, until it ends by itself. */
async function killAtEachStep(world: World, args: readonly string[]): Promise<number> {
  const env = { ...world.env, ...(await commandEnvironment(world)), AWS_ACCESS_KEY_ID: commandAccessKeyId };
  const begun = new Set<string>();
  for (;;) {
    const onLine = (line: string) => {
      const step = line.replace(/, step \d+ of \d+/, "");
      if (step === line || begun.has(step)) return;
      begun.add(step);
      // Some kills are to fall inside the step.
      setTimeout(() => run.signal("SIGKILL"), begun.size % 2 === 0 ? 0 : 150);
    };
    const run = new GuardedProcess(process.execPath, [packagePath("dist", "ballast.js"), "migrate", ...args], {
      env,
      onLine,
    });
    const { code, signal } = await run.exited;
    if (signal) continue;
    expect(code, run.lastOutput).toBe(0);
    return begun.size;
  }
}

async function interrupted({ world, shop }: Stage): Promise<string> {
  const [before, calls] = [await installedState(world), callsFromNow(world)];
  const hasWritten = (author: string) => until(() => expect(writesIn(calls()).map(authorOf).at(-1)).toBe(author));
  const stop = keepRollingOut(shop);
  let steps = 0;
  try {
    await hasWritten("upstream");
    // During a rollout the plan has targets to register.
    steps += await killAtEachStep(world, ["--apply", image, "--ignore=MOVE003"]);
    await hasWritten("Ballast");
    steps += await killAtEachStep(world, ["--rollback"]);
    await hasWritten("upstream");
  } finally {
    await stop();
  }
  await until(async () => expect(await isRolledOut(shop), "the last rollout ends").toBe(true));
  await shop.readyPods("web");
  const writes = writesIn(calls());
  const turns = writes.map(authorOf).filter((author, index, all) => author !== all[index - 1]);
  expect(turns).toEqual(["upstream", "Ballast", "upstream"]);
  expect(described(writes.filter(({ operation }) => !/egisterTargets$/.test(operation)))).toEqual([]);
  expect(await installedState(world)).toEqual(before);
  return `interrupted at ${steps} steps; ${countOf(writes.length, "write")}, all of targets, by upstream, then Ballast, then upstream`;
}

async function addsNode({ world, shop }: Stage, name: string, author: string): Promise<void> {
  const calls = callsFromNow(world);
  await shop.deployment(name, {
    replicas: 1,
    requests: { cpu: "1100m" },
    podSpec: { nodeSelector: { group: "main" } },
  });
  await until(() => shop.readyPods(name, 1));
  expect(
    writesIn(calls())
      .filter(({ operation }) => operation === "SetDesiredCapacity")
      .map(authorOf),
  ).toEqual([author]);
}

async function uninstalled(stage: Stage): Promise<string> {
  const { world, plane, shop, charts } = stage;
  const shared = await sharedObjects(world);
  await until(() => mustMigrate(world));
  await mustMigrate(world, "--apply", image, "--controllers=autoscaler");
  await addsNode(stage, "first", "Ballast");
  await until(() => mustMigrate(world, "--controllers=load-balancers"));
  await mustMigrate(world, "--apply", image);
  await helmIn(world, ["uninstall", names.lbc, "cluster-autoscaler"]);
  expect(await sharedObjects(world)).toEqual(shared);
  await shop.ingress("later", { paths: { "/": "web" } });
  const hostname = await shop.hostname("later");
  await until(() => fetchFrom(plane, hostname));
  expect((await migrate(world, "--rollback")).stdout).toContain("UpstreamGone");

  // A fresh install of upstream's chart refuses Services and pods until its own pods are ready.
  await stage.withoutAdmission(() => installUpstream(world, charts));
  await mustMigrate(world, "--rollback");
  await addsNode(stage, "second", "upstream");
  expect(await sharedObjects(world)).toEqual(shared);
  expect(
    (await world.kube.list(deployments, { namespace: "kube-system" })).map(({ metadata }) => metadata.name),
  ).toEqual(Object.values(names));
  return "each moved alone; the class, CRDs and accounts outlasted helm uninstall; each autoscaler added a node";
}

export const rounds = { quiet, interrupted, uninstalled };
