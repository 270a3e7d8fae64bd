// A controller that keeps running on the in-memory rig, and reconciles only what its watches and timers queue.
import { expect, onTestFinished } from "vitest";
import { parseStackKey, stackKey, stackOfLabels } from "../../../../src/balancing/model/stack-id.ts";
import { problemMessage } from "../../../../src/changes/problem.ts";
import { manifest } from "../../../support/gateways.ts";
import { service } from "../../../support/sources.ts";
import { startRig } from "../rig.ts";

const mostReconciles = 40;

export async function startGateways(...manifests: object[]) {
  const rig = await startRig();
  onTestFinished(() => rig.stop());
  rig.aws.acm.addCertificate({ domains: ["*.example.com"] });
  const [due, problems, unhealthy] = [new Map<string, number>(), new Map(), new Set<string>()];
  const reconciled: string[] = [];
  let process = rig.start();

  const bindings = () => rig.cluster.all("TargetGroupBinding");
  const bindingOf = (arn: string) => bindings().find(({ spec }) => spec.targetGroupARN === arn);
  rig.setHealth((arn) => {
    const binding = bindingOf(arn);
    const name = binding?.spec.serviceRef.name;
    return !unhealthy.has(name) && !unhealthy.has(`${binding && stackOfLabels(binding.metadata.labels)?.name} ${name}`);
  });

  async function restart(options = {}) {
    process = rig.start(options);
    process.objects.onChange((key) => due.set(key, 0));
    process.reader.deps.bindings.onChange((now, before) => due.set(stackKey(stackOfLabels((now ?? before).labels)), 0));
    for (const key of await process.reader.stackKeys(rig.reads)) due.set(key, 0);
    return settle();
  }

  /** Works off what is queued, and gives the operations. */
  async function settle(): Promise<string[]> {
    const operations = [];
    for (let count = 0; count < mostReconciles; count++) {
      const [key] = [...due].find(([, atMs]) => atMs <= rig.clock.now()) ?? [];
      if (!key) return operations;
      due.delete(key);
      reconciled.push(key);
      const result = await process.reconcile(parseStackKey(key));
      problems.set(key, result.problems);
      operations.push(...result.steps.map(({ write }) => write.operation));
      const againInMs = result.error ? 1000 : result.againInMs;
      if (againInMs !== undefined && !due.has(key)) due.set(key, rig.clock.now() + againInMs);
    }
    throw new Error(`The queue does not empty. Written: ${operations}`);
  }

  const object = (kind: string, key: string) => {
    const [name, namespace = "shop"] = key.split("/").reverse();
    return rig.cluster.get(kind, { namespace, name });
  };
  const balancerOf = (gateway: string) =>
    [...rig.aws.elb.loadBalancers.values()]
      .filter(({ tags }) => Object.values(tags).includes(`shop/${gateway}`))
      .at(-1);

  const world = {
    ...rig,
    object,
    bindings,
    balancerOf,
    reconciled,
    /** The names of Services without a healthy target, or `shop/<gateway> <service>` for one Gateway's. */
    unhealthy,
    restart,
    settle,
    process: () => process,
    apply(...all: object[]) {
      for (const one of all) rig.applyManifest(one);
      return settle();
    },
    remove(kind: string, name: string, namespace?: string) {
      rig.deleteObject(kind, name, namespace);
      return settle();
    },
    annotate(kind: string, name: string, annotations: object) {
      const before = object(kind, name);
      rig.cluster.put({ ...before, metadata: { ...before.metadata, annotations } });
      return settle();
    },
    addService: (name: string, namespace = "shop") => rig.put(service(name, { metadata: { namespace } })),
    async wait(seconds: number) {
      await rig.clock.advance(seconds * 1000);
      return settle();
    },
    /** As the periodic drift check does. */
    async checkDrift() {
      const { reader } = process;
      reader.facts.clear();
      for (const key of await reader.stackKeys(rig.reads)) {
        reader.states.update(key, { isReadDue: true });
        due.set(key, 0);
      }
      return world.wait(10);
    },
    /** The Services that take the request, or else the status code. A login shows as `login` before them. */
    answer(path = "/", { gateway = "edge", port = 80, ...request } = {}) {
      const loadBalancer = balancerOf(gateway)?.arn;
      const found = loadBalancer && rig.aws.elb.route({ loadBalancer, port, path, ...request });
      if (!found) return "refused";
      const { action, actions, targetGroups } = found;
      const served = targetGroups.filter(({ weight }) => weight > 0 || targetGroups.length === 1);
      const names = served.map(({ group }) => bindingOf(group.arn)?.spec.serviceRef.name ?? group.targetType);
      const last = names.join() || (action.FixedResponseConfig ?? action.RedirectConfig).StatusCode;
      return actions.length > 1 ? `login ${last}` : last;
    },
    /** Each active problem as `<kind>/<name> <code>`. */
    problems: () =>
      [
        ...new Set([...problems.values()].flat().map(({ subject, code }) => `${subject.kind}/${subject.name} ${code}`)),
      ].sort(),
    printed(code: string) {
      const found = [...problems.values()].flat().find((one) => one.code === code);
      return found && problemMessage(found, "eu-west-1");
    },
    /** Neither a restart nor time writes anything, to AWS or to the cluster. */
    async expectQuiet(options = {}) {
      // A kept rule's digest is that of the form in which it was last read.
      await restart(options);
      for (let count = 0; count < 3; count++) await world.wait(600);
      const [changes, writes] = [rig.cluster.changes.length, rig.aws.writes().length];
      expect([...(await restart(options)), ...(await world.wait(600))]).toEqual([]);
      expect([rig.cluster.changes.slice(changes), rig.aws.writes().slice(writes)]).toEqual([[], []]);
    },
  };
  for (const one of manifests) rig.applyManifest(one);
  await restart();
  return world;
}

export const balancerConfiguration = (spec: object, name = "edge") => manifest("LoadBalancerConfiguration", name, spec);
export const withParameters = (name = "edge") => ({
  infrastructure: { parametersRef: { group: "gateway.k8s.aws", kind: "LoadBalancerConfiguration", name } },
});
export const named = (name: string, object) => ({
  ...object,
  metadata: { ...object.metadata, name, uid: `uid-${name}` },
});
export const onlyFrom = (range: string, more = {}) =>
  manifest("ListenerRuleConfiguration", "office", {
    conditions: [{ field: "source-ip", sourceIPConfig: { values: [range] }, ...more }],
  });
