// A priced cluster as the deciding code sees it, with no loop and no AWS.

import { readScaleDownOptions } from "../../../../src/scaling/down/flags.ts";
import { trimBudget } from "../../../../src/scaling/drain/decide/workloads.ts";
import { trimNode, trimPod } from "../../../../src/scaling/fit/index.ts";
import { readScalingFlags, scaleUpOptionsOf, scalingFlags } from "../../../../src/scaling/flags.ts";
import { revisionOf } from "../../../../src/scaling/launches/decide/input.ts";
import { emptyLaunchRecord } from "../../../../src/scaling/launches/decide/record.ts";
import { noHistory } from "../../../../src/scaling/moves/decide/move.ts";
import { proposeMoves } from "../../../../src/scaling/moves/decide/propose.ts";
import { replaceNodes } from "../../../../src/scaling/moves/decide/replace.ts";
import { pricesFrom } from "../../../../src/scaling/prices/decide/prices.ts";
import { scaleDownInputOf } from "../../../../src/scaling/scale-down-input.ts";
import { planScaleUp } from "../../../../src/scaling/up/decide/plan.ts";
import { Priorities } from "../../../../src/scaling/up/decide/priorities.ts";
import { splitCommandLine } from "../../../../src/settings/command-line.ts";
import { observe, stateOf } from "../../../support/cluster-state.ts";
import { node, pod } from "../../../support/manifests.ts";

const gibPerCpu = { c: 2, m: 4, r: 8 };
/** For one vCPU and an hour. */
const familyPrices = { c5: 0.0425, m5: 0.048, r5: 0.063, m6a: 0.0432 };
const cpusOf = (type) => (type.endsWith(".large") ? 2 : 4 * Number(/(\d*)xlarge/.exec(type)[1] || 1));

export const types = Object.keys(familyPrices).flatMap((family) =>
  ["large", "xlarge", "2xlarge", "4xlarge"].map((size) => `${family}.${size}`),
);
const priced = (share) =>
  Object.fromEntries(types.map((type) => [type, share * familyPrices[type.split(".")[0]] * cpusOf(type)]));
export const table = { onDemand: priced(1), spot: priced(0.35) };

const unschedulable = { conditions: [{ type: "PodScheduled", status: "False", reason: "Unschedulable" }] };

const idOf = (name) => `i-${Buffer.from(name).toString("hex")}`;

function finish(work) {
  for (;;) {
    const step = work.next();
    if (step.done) return step.value;
  }
}

/** A node offers all its vCPUs and memory. A DaemonSet takes 100m of each. */
function manifestOf(name, { type, labels, spec }, zone, annotations) {
  const cpus = cpusOf(type);
  return node(name, { zone, labels, spec, annotations, cpu: `${cpus}`, memory: `${cpus * gibPerCpu[type[0]]}Gi` });
}

export class Scene {
  now = Date.UTC(2030, 0, 1);
  prices = pricesFrom(table);
  record = emptyLaunchRecord();
  history = noHistory;
  underWay = [];
  imaginary;
  priorities;
  memory;
  packed;
  readonly state = stateOf([]);
  readonly groups = new Map();
  readonly pods = new Map();
  readonly #nodes = new Map();
  readonly #budgets = [];
  readonly #flags;

  constructor(...flags) {
    this.#flags = splitCommandLine(flags, [scalingFlags]).flags;
  }

  /** `name` is also its instance type, unless `type` is given. */
  group(name, { type = name, zones = ["a"], labels = {}, spec = {}, ...rest } = {}) {
    this.groups.set(name, { name, type, zones, labels: { ...labels, type }, spec, rest, instances: [] });
    return this;
  }

  prioritise(text) {
    this.priorities = new Priorities(text);
  }

  backoff(group, at, until) {
    return { group, at, until, revision: revisionOf(this.#up(), group), count: 1, why: "none left", code: "Capacity" };
  }

  budget(manifest) {
    this.#budgets.push(trimBudget(manifest));
  }

  /** Adds a Ready node, with a pod for each entry of `pods`: its CPU request, or its options. */
  node(name, groupName, pods = [], { zone, annotations } = {}) {
    const group = this.groups.get(groupName);
    const instance = { id: idOf(name), zone: zone ?? group.zones[0], type: group.type, weight: 1, phase: "running" };
    group.instances.push(instance);
    const manifest = manifestOf(name, group, instance.zone, annotations);
    manifest.spec = { ...manifest.spec, providerID: `aws:///${instance.zone}/${instance.id}` };
    this.#nodes.set(name, manifest);
    observe(this.state, manifest);
    this.pod(`agent-${name}`, { on: name, owner: "DaemonSet/agent" });
    for (const [index, each] of pods.entries()) {
      this.pod(`${name}-${index}`, { on: name, ...(typeof each === "string" ? { cpu: each } : each) });
    }
    return this;
  }

  /** Pending, unless it is `on` a node. It is not Ready unless told so, and so is no lone replica. */
  pod(name, options = {}) {
    const { on, owner = "ReplicaSet/web" } = options;
    const manifest = pod(name, { ready: false, status: on ? {} : unschedulable, ...options, owner });
    observe(this.state, manifest, this.pods.get(name)?.manifest);
    this.pods.set(name, { manifest, options });
  }

  pending(app, count, options = {}) {
    for (let index = 0; index < count; index += 1) {
      this.pod(`${app}-${index}`, { owner: `ReplicaSet/${app}`, labels: { app }, ...options });
    }
    return this;
  }

  removePod(name) {
    observe(this.state, undefined, this.pods.get(name).manifest);
    this.pods.delete(name);
  }

  removeNode(name) {
    for (const each of [...this.state.nodes.get(name).pods]) this.removePod(each.name);
    observe(this.state, undefined, this.#nodes.get(name));
    for (const group of this.groups.values()) group.instances = group.instances.filter(({ id }) => id !== idOf(name));
  }

  bill() {
    const bought = this.#up().groups.flatMap(({ instances, offerings, market }) =>
      instances.map(() => ({ type: offerings[0].type, market })),
    );
    return this.prices.bill(bought).hourly;
  }

  #up() {
    const groups = [...this.groups.values()];
    const daemons = [trimPod(pod("agent", { owner: "DaemonSet/agent" }))];
    const templatesOf = (group) =>
      group.zones.map((zone) => {
        const shape = trimNode(manifestOf("template", group, zone));
        const rest = { instanceType: group.type, basis: "real nodes", revision: "1", variants: [] };
        return { group: group.name, zone, node: shape, capacity: shape.capacity, daemons, ...rest };
      });
    return {
      ...{ now: this.now, state: this.state, prices: this.prices, priorities: this.priorities, seed: "seed" },
      policy: scaleUpOptionsOf(readScalingFlags(this.#flags)),
      groups: groups.map(({ name, type, zones, instances, rest }) => {
        const size = {
          name: type,
          cpus: cpusOf(type),
          memoryMiB: 1024 * cpusOf(type) * gibPerCpu[type[0]],
          devices: {},
        };
        const sizes = { minSize: 0, maxSize: 1000, desired: instances.length, unitsPerNode: 1 };
        const settings = { tags: {}, suspended: [], options: {}, market: "on-demand", rebalances: false };
        return { name, zones, instances, offerings: [{ type: size, weight: 1 }], ...sizes, ...settings, ...rest };
      }),
      templates: new Map(groups.map((group) => [group.name, templatesOf(group)])),
      imaginary: this.imaginary,
      packed: this.packed,
      ...{ failures: new Map(), timers: {}, boundPods: { has: () => false } },
      taintRules: { startupKeys: [], startupPrefixes: [], statusKeys: [] },
      ...{ awaited: () => undefined, servedZones: () => undefined },
    };
  }

  #inFork(work) {
    this.state.fork();
    const result = finish(work);
    this.state.revert();
    return result;
  }

  scaleUp(up = this.#up()) {
    return this.#inFork(planScaleUp(up, this.record));
  }

  /** How many nodes each group would add. */
  buys() {
    const counts = {};
    for (const { group, nodes } of this.scaleUp().requests) counts[group] = (counts[group] ?? 0) + nodes;
    return counts;
  }

  /** Raises the groups' desired sizes and records the launches, as the launcher does. */
  launch({ requests, packed }) {
    this.packed = packed;
    const launches = requests.map(({ group, method, zones, zonal, gamble, units, demands, cause }, id) => {
      const { rest, instances } = this.groups.get(group);
      const from = rest.desired ?? instances.length;
      rest.desired = from + units;
      const progress = { from, openedAt: this.now, stage: "filling", instances: [], served: [] };
      return { id: `${id}`, group, method, zones, zonal, gamble, units, demands, cause, ...progress };
    });
    this.record = { ...this.record, launches };
  }

  context() {
    const { now, state, underWay, history } = this;
    const up = this.#up();
    const tracked = this.scaleUp(up);
    const down = {
      ...{ now, state, policy: readScaleDownOptions(this.#flags), isOverdue: () => false },
      managed: scaleDownInputOf(up, tracked, readScalingFlags(this.#flags), new Map()),
      workloads: {
        budgetsIn: () => this.#budgets,
        controller: (_, { uid }) => ({ uid, replicas: 2 }),
        replicasOf: (owner) => state.replicasOf(owner),
      },
      ...{ removing: new Map(), unneededSince: new Map(), backedOff: new Map(), history: new Map() },
    };
    return { up, tracked, down, underWay, history };
  }

  /** Asks "what if?", unless `memory` is set. Then it is carried on, as the loop does. */
  propose(more = {}) {
    const plan = this.#inFork(proposeMoves({ ...this.context(), memory: this.memory, ...more }));
    if (this.memory) this.memory = plan.memory;
    const why = Object.fromEntries([...plan.verdicts].map(([name, { text }]) => [name, text]));
    const said = plan.moves.map(({ nodes, requests }) =>
      `${nodes.toSorted().join("+")} -> ${requests
        .map(({ group, nodes: count }) => `${count} ${group}`)
        .sort()
        .join(", ")}`.trim(),
    );
    return { ...plan, why, said };
  }

  replace(replacement) {
    return this.#inFork(replaceNodes(this.context(), replacement));
  }
}
