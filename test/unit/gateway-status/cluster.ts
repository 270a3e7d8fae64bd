// A running controller on the in-memory rig, whose writes to Gateway API objects are recorded and can be disturbed.
import { expect, onTestFinished } from "vitest";
import { parseStackKey } from "../../../src/balancing/model/stack-id.ts";
import { runUpkeep } from "../../../src/balancing/stacks/gateway-upkeep.ts";
import { describeProblem } from "../../../src/changes/problem.ts";
import { KubeError } from "../../../src/kube/errors.ts";
import { type Rig, startRig } from "../balancing/rig.ts";

const mostRounds = 12;

export async function startCluster(options = {}) {
  const rig = await startRig();
  onTestFinished(() => rig.stop());
  /** As in `HTTPRoute shop/site status`. */
  const writes: string[] = [];
  let beforeWrite = (_write: string, _patch: object) => {};
  let process: ReturnType<Rig["start"]>;
  let life = new AbortController();
  onTestFinished(() => life.abort());

  function restart({ flags = {}, ...more } = options) {
    process = rig.start({ flags: { "default-target-type": "ip", ...flags }, ...more });
    life.abort();
    life = new AbortController();
    void runUpkeep(process.reader.deps, { ...process.leader, signal: life.signal });
    const { kube } = process.leader;
    const send = kube.patch;
    kube.patch = async (resource, name, patch, { subresource = "metadata" } = {}) => {
      if (!resource.apiVersion.startsWith("gateway.")) return send(resource, name, patch);
      const write = `${resource.kind} ${name.namespace ? `${name.namespace}/` : ""}${name.name} ${subresource}`;
      beforeWrite(write, patch);
      const { resourceVersion } = rig.cluster.get(resource.kind, name)?.metadata ?? {};
      if (!resourceVersion) throw new KubeError(404, "NotFound", "not found");
      if ((patch.metadata?.resourceVersion ?? resourceVersion) !== resourceVersion)
        throw new KubeError(409, "Conflict", "the object has been modified");
      writes.push(write);
      return send(resource, name, patch);
    };
  }
  restart();

  /** Reconciles every stack, and gives the other objects their turn. */
  async function round() {
    const results = [];
    for (const key of process.objects.stackKeys()) results.push(await process.reconcile(parseStackKey(key)));
    await rig.clock.advance(5000);
    return results;
  }

  /** Until neither they nor AWS are written any more. Gives the writes since the last call. */
  async function settle() {
    for (let count = 0; count < mostRounds; count++) {
      const earlier = writes.length;
      const results = await round();
      if (writes.length === earlier && results.every(({ steps }) => steps.length === 0)) return writes.splice(0);
    }
    return expect.fail(`The objects keep changing: ${writes.slice(-10)}`);
  }

  const get = (kind: string, key: string) => {
    const [name, namespace = kind === "GatewayClass" ? undefined : "shop"] = key.split("/").reverse();
    return rig.cluster.get(kind, { namespace, name });
  };

  return {
    ...rig,
    get,
    restart,
    round,
    settle,
    caches: () => process.objects.caches.gateway,
    events: () => process.events,
    reconcile: (key: string) => process.reconcile(parseStackKey(key)),
    apply(...manifests: object[]) {
      for (const one of manifests) rig.applyManifest(one);
      return settle();
    },
    /** As another writer would. */
    setStatus(kind: string, key: string, status: object) {
      rig.cluster.put({ ...get(kind, key), status });
    },
    /** `hook` runs before each write, and may throw. */
    onWrite(hook: typeof beforeWrite = () => {}) {
      beforeWrite = hook;
    },
    refuse(pattern: RegExp) {
      beforeWrite = (write) => {
        if (pattern.test(write)) throw new KubeError(403, "Forbidden", `${write} is forbidden`);
      };
    },
    /** A `printed` for a remedy case. */
    async printed(code: string) {
      await settle();
      const found = [...process.problems.values()].flat().filter((one) => one.code === code);
      return found.map(describeProblem).join("\n") || undefined;
    },
  };
}

export type Cluster = Awaited<ReturnType<typeof startCluster>>;

/** As in `{ Accepted: "False NotAllowed", ResolvedRefs: "True" }`. A reason that repeats the type is left out. */
export const summary = (conditions = []) =>
  Object.fromEntries(
    conditions.map(({ type, status, reason }) => [type, reason === type ? status : `${status} ${reason}`]),
  );

export const condition = (holder, type: string) => holder?.conditions?.find((one) => one.type === type);

/** The conditions of each of the route's entries. */
export const parentsOf = (cluster: Cluster, key: string, kind = "HTTPRoute") =>
  (cluster.get(kind, key).status?.parents ?? []).map(({ conditions }) => summary(conditions));

export const accepted = { Accepted: "True", ResolvedRefs: "True" };

export const foreignCondition = {
  type: "example.com/Audited",
  status: "True",
  reason: "Audited",
  message: "",
  observedGeneration: 1,
  lastTransitionTime: "2020-01-01T00:00:00Z",
};

export const configuration = (kind: string, key: string, spec: object = {}) => {
  const [name, namespace] = key.split("/").reverse();
  return { kind: `${kind}Configuration`, metadata: { namespace, name }, spec };
};

export const parameters = (name: string, namespace?: string) => ({
  parametersRef: { group: "gateway.k8s.aws", kind: "LoadBalancerConfiguration", namespace, name },
});

export const gatewayClass = (name: string, controllerName: string, spec: object = {}) => ({
  kind: "GatewayClass",
  metadata: { name },
  spec: { controllerName, ...spec },
});
