// What the tests of moves share: the autoscaler's rig, and ways to look at it.
import { expect } from "vitest";
import { rig } from "../up/rig.ts";

export const nodes = (world) => world.cluster.all("Node");
export const names = (world) => nodes(world).map(({ metadata }) => metadata.name);
export const survivors = (world, old) => names(world).filter((name) => old.includes(name));
export const status = (world, name) => world.cluster.get("Node", { name }).metadata.annotations?.["ballast/scale-down"];
export const evictions = (world) => world.cluster.writes.filter((write) => write.startsWith("Pod ")).length;
export const warnings = (world) => world.events.filter(({ type }) => type === "Warning").map(({ reason }) => reason);
export const recordMap = (world) =>
  world.cluster.all("ConfigMap").find(({ metadata }) => metadata.name.startsWith("ballast-moves"));
export const moves = (world) => JSON.parse(recordMap(world)?.data.value ?? "{}").moves ?? [];

/** Lets time pass in small steps until the condition holds. `each` runs after every step. */
export async function until(world, condition, minutes = 30, each = async () => {}) {
  const end = world.clock.now() + minutes * 60_000;
  while (!condition()) {
    expect(world.clock.now(), `${condition} within ${minutes} minutes`).toBeLessThan(end);
    await world.pass();
    await world.clock.advance(10_000);
    await Promise.allSettled(world.process.inFlight);
    await each();
  }
}

/** No move, taint or cordon is left, and the groups have just the instances that they should. */
export function expectAtRest(world, sizes) {
  expect(moves(world)).toEqual([]);
  expect(nodes(world).filter(({ spec }) => spec.unschedulable || spec.taints?.length)).toEqual([]);
  expect(Object.fromEntries(Object.keys(sizes).map((group) => [group, world.desired(group)]))).toEqual(sizes);
  expect(names(world)).toHaveLength(Object.values(sizes).reduce((sum, size) => sum + size));
  expect(world.cluster.all("Pod").filter(({ spec }) => !spec.nodeName)).toEqual([]);
  expect(world.cluster.killed).toEqual([]);
}

/** Group `main`, each of whose nodes is busy with one pod of `web`. */
export async function busyGroup(flags, options = {}) {
  const world = await rig(...flags);
  const { desired = 2 } = options;
  world.group("main", { zones: "a", ...options, desired });
  world.deploy("web", desired);
  world.cluster.step(world.aws);
  return { world, old: names(world) };
}

export const editTemplate = (world, changes = {}) => world.aws.autoScaling.editTemplate("main", changes);

/** The same, once its launch template has a new version. */
export async function outdatedGroup(options = {}, flags = []) {
  const made = await busyGroup(["--replace-outdated", ...flags], options);
  editTemplate(made.world);
  return made;
}

/** Three m5.large, each just over half used, whose pods fit one m5.xlarge. */
export async function scattered(...flags) {
  const world = await rig("--consolidate=eager", "--scale-down-unneeded-time=2m", ...flags);
  world.group("main", { zones: "a", desired: 3 });
  world.group("big", { zones: "a", type: "m5.xlarge" });
  world.deploy("web", 3, { cpu: "1100m" });
  world.cluster.step(world.aws);
  return { world, old: names(world) };
}

export const isOver = (world, old) => () => survivors(world, old).length === 0 && moves(world).length === 0;

/**
 * Kills the process as soon as its write of that number has taken effect, and lets another finish the move.
 * @returns false when the move was over before that write
 */
export async function crashAtWrite({ world, old }, nth: number, afterwards = () => {}) {
  const { cluster, aws } = world;
  let left = nth;
  const wrote = () => {
    if (--left !== 0) return;
    world.process.life.abort();
    cluster.forbidden = /./;
  };
  cluster.onWrite = wrote;
  aws.onCall(({ write }) => write && wrote());
  const pass = world.pass.bind(world);
  world.pass = async () => {
    const result = await pass().catch((error) => (left > 0 || !cluster.forbidden ? Promise.reject(error) : undefined));
    if (!cluster.forbidden) return result;
    await world.stop();
    cluster.forbidden = undefined;
    afterwards();
    return pass();
  };
  await until(world, isOver(world, old), 60);
  return left <= 0;
}

export const retired = (world, old) => until(world, isOver(world, old));
