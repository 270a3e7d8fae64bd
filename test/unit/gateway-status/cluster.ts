// A running controller on the in-memory rig, whose writes to Gateway API objects are recorded and can be disturbed.
import { expect, onTestFinished } from "vitest";
import { parseStackKey } from "../../../src/balancing/model/stack-id.ts";
import { keepUp } from "../../../src/balancing/stacks/gateway-upkeep.ts";
import { NamedSecrets } from "../../../src/balancing/stacks/secrets.ts";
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
  let secrets: NamedSecrets;

  function restart({ flags = {}, ...more } = options) {
    process = rig.start({ flags: { "default-target-type": "ip", ...flags }, ...more });
    secrets = new NamedSecrets(process.reader.deps.context.watches, {}, () => {});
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

  /** Reconciles every stack, and makes a pass over the other objects. */
  async function round() {
    const results = [];
    for (const key of process.objects.stackKeys()) results.push(await process.reconcile(parseStackKey(key)));
    await keepUp(process.reader.deps, process.leader, secrets).catch((error) => {
      if (!(error instanceof KubeError)) throw error;
    });
    return results;
  }

  /** Until no object changes any more. Gives the writes since the last call. */
  async function settle() {
    for (let count = 0; count < mostRounds; count++) {
      const version = rig.cluster.version;
      const results = await round();
      if (version === rig.cluster.version && results.every(({ steps }) => steps.length === 0)) return writes.splice(0);
      await rig.clock.advance(1000);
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
