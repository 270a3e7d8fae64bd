import { expect, test } from "vitest";
import { Dice } from "../../../../sandbox/dice.ts";
import { FirstFit, trimPod } from "../../../../src/scaling/fit/index.ts";
import { observe, stateOf } from "../../../support/cluster-state.ts";
import { node, pod } from "../../../support/manifests.ts";
import { generateCluster } from "../../../support/scheduler/generate.ts";

const seeds = Array.from({ length: 5 }, (_, index) => `state.${index}`);

function generated(seed) {
  const { namespaces, pods, others } = generateCluster(seed, 30);
  const manifests = [...namespaces, ...others, ...pods.filter(({ spec }) => spec.nodeName)];
  return { manifests, probes: pods.filter(({ spec }) => !spec.nodeName).map(trimPod) };
}

function allVerdicts(state, probes) {
  const infos = [...state.nodes.values()].sort((a, b) => a.name.localeCompare(b.name));
  return probes.map((probe) => infos.map((info) => state.checkFit(probe, info)?.reason));
}

test.each(seeds)("counts kept up through events in any order equal counts made afresh (%s)", (seed) => {
  const { manifests, probes } = generated(seed);
  const dice = new Dice(seed);
  const state = stateOf([]);
  for (const [index, manifest] of dice.some(manifests.length, manifests.length, manifests).entries()) {
    observe(state, manifest);
    if (index % 25 === 0) allVerdicts(state, probes);
  }
  expect(allVerdicts(state, probes)).toEqual(allVerdicts(stateOf(manifests), probes));

  const deleted = dice.some(15, 15, manifests);
  for (const manifest of deleted) observe(state, undefined, manifest);
  const left = manifests.filter((manifest) => !deleted.includes(manifest));
  expect(allVerdicts(state, probes)).toEqual(allVerdicts(stateOf(left), probes));
});

test.each(seeds)("first fit finds what a full search would, and a what-if leaves no trace (%s)", async (seed) => {
  const { manifests, probes } = generated(seed);
  const state = stateOf(manifests);
  const before = allVerdicts(state, probes);
  await state.whatIf(() => {
    const [gone, altered] = state.nodes.values();
    const homes = new FirstFit(state, state.nodes.values());
    state.removeNode(gone);
    state.alterNode(altered, { ...altered.node, labels: {} });
    homes.append(state.addNode({ ...gone.node, name: "imagined" }));
    for (const probe of [...probes, ...probes, ...probes]) {
      const expected = homes.nodes.find((info) => info !== gone && state.fits(probe, info));
      expect(homes.place(probe)?.name).toBe(expected?.name);
    }
  });
  expect(allVerdicts(state, probes)).toEqual(before);
});

test("events wait for the end of a plan, even of one that fails", async () => {
  const state = stateOf([node("n")]);
  const plan = state.whatIf(() => {
    observe(state, pod("late", { on: "n" }));
    state.fork();
    throw new Error(`saw ${state.nodes.get("n").pods.length}`);
  });
  await expect(plan).rejects.toThrow("saw 0");
  expect(state.nodes.get("n").pods).toHaveLength(1);
});

test("expendable pods occupy nothing, and a nominated pod occupies its node", () => {
  const filler = pod("filler", { on: "n", cpu: "3", spec: { priority: -11 } });
  const nominated = pod("next", { cpu: "1", status: { nominatedNodeName: "n" } });
  const state = stateOf([node("n"), filler, nominated], { expendableBelow: -10 });
  expect(state.nodes.get("n").free("cpu")).toBe(3000);
  expect(state.pending.size).toBe(0);
});
