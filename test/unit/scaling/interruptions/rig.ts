import { Registry } from "prom-client";
import { onTestFinished } from "vitest";
import { trimBinding } from "../../../../src/api/binding.ts";
import { deregistrationRequestsOf } from "../../../../src/api/deregistration-requests.ts";
import { createLogger } from "../../../../src/common/log.ts";
import { ScaleDownMetrics } from "../../../../src/scaling/down/metrics.ts";
import { NodeDrainer } from "../../../../src/scaling/drain/node-drainer.ts";
import { trimNode, trimPod } from "../../../../src/scaling/fit/index.ts";
import { Storage } from "../../../../src/scaling/fit/storage.ts";
import { formatNotice } from "../../../../src/scaling/groups/decide/interruption-notice.ts";
import { InterruptionController } from "../../../../src/scaling/interruptions/controller.ts";
import { TargetGroupIndex } from "../../../../src/scaling/traffic/decide/target-group-index.ts";
import { node, pod } from "../../../support/manifests.ts";
import { ManualClock } from "../../../support/manual-clock.ts";
import { policyOf } from "../down/scenario.ts";

const targetGroupARN = "arn:aws:elasticloadbalancing:us-west-2:1:targetgroup/web/1";

/**
 * Node `a` of instance `i-a` under a notice, with a manual clock. The test plays the load
 * balancer by setting `targets`. A pod's address is its name, and an evicted pod is gone at once.
 */
export class Rig {
  readonly clock = new ManualClock(0);
  readonly node = node("a", { spec: { providerID: "aws:///a/i-a" } });
  readonly instance = { id: "i-a", phase: "running", lifecycleState: "InService" };
  /** What was done, as `<second> <deed>`. */
  readonly deeds = [];
  readonly events = [];
  pods = [];
  targets = {};
  budgets = [];
  refusesWrites = false;
  readState = "read";
  /** Most tests are about the order of things, and leave the margins out. */
  flags = ["--target-deregistration-margin=0"];
  protocol = "HTTP";
  /** Ballast writes a Ready condition on its bindings, and the AWS Load Balancer Controller does not. */
  bindingStatus = { conditions: [{ type: "Ready", status: "True" }] };
  hasRoom = true;
  readonly storage = new Storage();

  addPod(name, on, { grace = 30, sleep = 0, ...options } = {}) {
    const more = {
      spec: {
        terminationGracePeriodSeconds: grace,
        containers: [{ name: "main", lifecycle: { preStop: { sleep: { seconds: sleep } } } }],
      },
      status: { podIP: name },
    };
    this.pods.push(pod(name, { on, labels: { app: "web" }, owner: "ReplicaSet/web", ...more, ...options }));
  }

  get withdrawn() {
    return deregistrationRequestsOf(this.node.metadata.annotations).map(({ name }) => name);
  }

  until = (second) => this.clock.advance(second * 1000 - this.clock.now());

  warn(kind, second, { hooks = [], targetType = "ip", isLocal = false } = {}) {
    this.node.metadata.annotations["ballast/interruption"] = formatNotice({ kind, deadline: second * 1000, hooks });
    const { clock } = this;
    const pods = () => this.pods.map(trimPod);
    const nodes = () => [structuredClone(this.node), node("b")].map(trimNode);
    const spec = {
      targetGroupARN,
      targetType,
      targetGroupProtocol: this.protocol,
      serviceRef: { name: "web", port: 80 },
    };
    const routes = new TargetGroupIndex({
      bindings: () => [trimBinding({ metadata: { namespace: "shop", name: "web" }, spec, status: this.bindingStatus })],
      backend: () => ({ selector: { app: "web" }, isLocal }),
      podsIn: pods,
      replicasOf: pods,
      nodes,
    });
    const targetsOf = async () => ({
      state: this.readState,
      targets: Object.entries(this.targets).map(([id, state]) => ({ id, port: 80, state })),
    });
    const shared = {
      clock,
      log: createLogger("silent"),
      policy: policyOf(...this.flags),
      state: { realNodes: new Map([["a", trimNode(this.node)]]), storage: this.storage },
      evictions: new ScaleDownMetrics(new Registry()).evictions,
      workloads: { budgetsIn: () => this.budgets, replicasOf: pods },
      traffic: { routes, balancers: { targetsOf } },
    };
    const life = new AbortController();
    const tell = (_subject, reason, message) => this.events.push(`${reason}: ${message}`);
    const term = {
      signal: life.signal,
      kube: this.#kube,
      reporter: { note: tell, warn: tell, report: () => {} },
      executor: { apply: async ({ operation }) => this.#note(operation) },
    };
    const group = { name: "main", instances: [this.instance] };
    const running = new InterruptionController({
      ...shared,
      ...term,
      options: (name) => ({ "max-lifecycle-hook-time": 1_800_000 })[name],
      groups: { listing: { groups: [group] }, read: async () => group },
      nodes: { values: nodes, onChange: () => () => {}, seen: async () => {} },
      pods: { values: pods },
      drainer: new NodeDrainer({ ...shared, ...term, terminate: async () => this.#terminate() }),
      mayShrinkBy: () => false,
      hasRoom: () => this.hasRoom,
      wake: () => {},
    }).run();
    onTestFinished(() => {
      life.abort();
      return running;
    });
  }

  #terminate() {
    this.#note("terminate");
    Object.assign(this.instance, { phase: "leaving", lifecycleState: "Terminating" });
  }

  #note(deed) {
    this.deeds.push(`${this.clock.now() / 1000} ${deed}`);
  }

  readonly #kube = {
    get: async (_kind, { name }) =>
      structuredClone([this.node, ...this.pods].find(({ metadata }) => metadata.name === name)),
    list: async () => this.pods.filter(({ spec }) => spec.nodeName === "a"),
    patch: async (_kind, _id, { metadata, spec }) => {
      if (this.refusesWrites) throw new Error("The API server is unavailable");
      const merged = (before, edits) =>
        Object.fromEntries(
          Object.entries({ ...before, ...JSON.parse(JSON.stringify(edits ?? {})) }).filter(([, one]) => one !== null),
        );
      this.node.metadata.annotations = merged(this.node.metadata.annotations, metadata.annotations);
      this.node.spec = merged(this.node.spec, spec);
      return structuredClone(this.node);
    },
    evict: async ({ name }, { gracePeriodSeconds }) => {
      if (this.budgets.some(({ allowed }) => allowed === 0)) return { outcome: "blocked", message: "budget" };
      this.pods = this.pods.filter(({ metadata }) => metadata.name !== name);
      this.#note(`evict ${name}, grace ${gracePeriodSeconds}`);
      return { outcome: "evicted" };
    },
  };
}
