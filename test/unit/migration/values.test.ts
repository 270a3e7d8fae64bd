import { expect, test } from "vitest";
import { parse } from "yaml";
import { parseManifests } from "../../../sandbox/manifests.ts";
import { matchesSelector } from "../../../src/api/selector.ts";
import { installationOf } from "../../../src/diagnosis/session/installations.ts";
import { blockersIn } from "../../../src/migration/decide/blockers.ts";
import { asYaml, mergeValues, valuesFor } from "../../../src/migration/decide/values.ts";
import { leaseOf } from "../../../src/migration/observe.ts";
import { renderText } from "../../support/chart.ts";

const noInputs = { flags: new Map(), gates: new Map(), secrets: [], multiClusterNamespaces: [] };
const selector = { matchLabels: { "app.kubernetes.io/name": "upstream", tier: "addons" } };

async function valuesOf(container: object, { pod = {}, webhooks = [], namespace = "kube-system", inputs = {} } = {}) {
  const template = {
    metadata: { labels: { ...selector.matchLabels, team: "platform" } },
    spec: { serviceAccountName: "old", containers: [container], ...pod },
  };
  const installation = await installationOf(undefined, {
    metadata: { namespace, name: "old" },
    spec: { replicas: 2, selector, template },
  });
  const [controller] = installation.controllers;
  const upstream = {
    ...installation,
    manager: { tool: "manifests" },
    lease: leaseOf(installation, controller),
    webhooks: [{ webhooks }],
  };
  return {
    upstream,
    values: valuesFor({ controller, upstream, releaseName: "ballast", shared: [] }, { ...noInputs, ...inputs }),
  };
}

/** As the user would pass them: through the printed file, and the real chart. */
async function rendered(values: object) {
  const objects = parseManifests(await renderText({ clusterName: "", ...parse(asYaml(values), { version: "1.1" }) }));
  const deployment = objects.find(({ kind }) => kind === "Deployment");
  return {
    objects,
    deployment,
    pod: deployment.spec.template.spec,
    flags: (await installationOf(undefined, deployment)).flags,
  };
}

test("a load balancer controller's flags, variables and placement reach Ballast's Deployment, and its certificate does not", async () => {
  const apart = { topologyKey: "kubernetes.io/hostname", labelSelector: selector };
  const { upstream, values } = await valuesOf(
    {
      name: "aws-load-balancer-controller",
      args: [
        "--cluster-name",
        "no",
        "--ingress-class=",
        "--default-tags=a=$$(B),c={{ d }}",
        "--default-tags=e=010",
        "--enable-shield=false",
        "--feature-gates=EndpointsFailOpen=false",
        "--enable-leader-election=false",
      ],
      env: [
        { name: "HTTPS_PROXY", value: "http://proxy:3128" },
        { name: "AWS_SECRET_ACCESS_KEY", valueFrom: { secretKeyRef: { name: "keys", key: "secret" } } },
        { name: "GOMEMLIMIT", value: "100MiB" },
      ],
      resources: { limits: { memory: "128Mi" } },
      volumeMounts: [
        { name: "cert", mountPath: "/tmp/k8s-webhook-server/serving-certs" },
        { name: "token", mountPath: "/var/run/token" },
      ],
    },
    {
      pod: {
        volumes: [
          { name: "cert", secret: { secretName: "tls" } },
          { name: "token", emptyDir: {} },
        ],
        tolerations: [{ key: "CriticalAddonsOnly", operator: "Exists" }],
        affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [apart] } },
      },
      inputs: { secrets: [{ namespace: "shop", names: ["login"] }] },
    },
  );
  const { objects, deployment, pod, flags } = await rendered(values);
  for (const name of ["cluster-name", "default-tags", "enable-shield"])
    expect(flags.given.get(name), name).toEqual(upstream.flags.given.get(name));
  expect(flags.given.get("ingress-class").at(-1)).toBe("");
  expect(flags.givenGates).toEqual(upstream.flags.givenGates);
  expect(flags.given.has("enable-leader-election")).toBe(false);
  expect(pod).toMatchObject({
    serviceAccountName: "old",
    volumes: [{ name: "token" }],
    tolerations: [{ key: "CriticalAddonsOnly" }],
  });
  expect(pod.containers[0].env.map(({ name }) => name)).toEqual([
    "AWS_SECRET_ACCESS_KEY",
    "HTTPS_PROXY",
    "NODE_OPTIONS",
  ]);
  expect(pod.containers[0].resources.limits.memory).toBe("1Gi");
  const { labels } = deployment.spec.template.metadata;
  expect([labels.team, matchesSelector(selector, labels)]).toEqual(["platform", false]);
  expect(
    matchesSelector(
      pod.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].labelSelector,
      labels,
    ),
  ).toBe(true);
  expect(objects.filter(({ kind }) => /^(IngressClass|ServiceAccount)/.test(kind))).toEqual([]);
  expect(JSON.stringify(objects.filter(({ metadata }) => metadata.namespace === "shop"))).toContain("login");
  // Upstream claimed no Service without a class, so those are the cloud provider's.
  expect(JSON.stringify(objects)).not.toContain("/mutate-v1-service");
});

test("an autoscaler outside kube-system keeps its Lease there, and its groups in order", async () => {
  const groups = Array.from({ length: 11 }, (_, index) => `0:3:group-${index}`);
  const command = ["./cluster-autoscaler", ...groups.map((group) => `--nodes=${group}`), "--expander=price"];
  const inputs = { flags: new Map([["expander", ["least-waste"]]]) };
  const { values } = await valuesOf({ name: "cluster-autoscaler", command }, { namespace: "scaling", inputs });
  expect(values.extraArgs.namespace).toBe("kube-system");
  const { flags } = await rendered(values);
  expect(["controllers", "nodes", "expander"].map((name) => flags.given.get(name))).toEqual([
    ["autoscaler"],
    groups,
    ["least-waste"],
  ]);
});

test("an autoscaler's --cloud-config goes with it, and so does the volume that holds the file", async () => {
  const volumeMounts = [{ name: "cloud", mountPath: "config" }];
  const volumes = [{ name: "cloud", configMap: { name: "cloud-config" } }];
  const command = ["./cluster-autoscaler", "--nodes=0:3:main", "--cloud-config=config/cloud.conf"];
  const { upstream, values } = await valuesOf(
    { name: "cluster-autoscaler", command, volumeMounts },
    { pod: { volumes } },
  );
  expect(upstream.flags.ignored).toEqual([]);
  const { flags, pod } = await rendered(values);
  expect(flags.given.get("cloud-config")).toEqual(["config/cloud.conf"]);
  expect(pod).toMatchObject({ volumes, containers: [{ volumeMounts }] });
});

test("the webhooks keep their selectors and failure policies", async () => {
  const hook = (path: string, rest: object) => ({ clientConfig: { service: { path } }, ...rest });
  const notItself = { key: "app.kubernetes.io/name", operator: "NotIn", values: ["upstream"] };
  const webhooks = [
    hook("/mutate-v1-pod", {
      failurePolicy: "Fail",
      namespaceSelector: { matchLabels: { gates: "on" } },
      objectSelector: { matchExpressions: [notItself] },
    }),
    hook("/mutate-v1-service", { failurePolicy: "Ignore", objectSelector: { matchLabels: { lb: "aws" } } }),
  ];
  const { values } = await valuesOf({ name: "aws-load-balancer-controller" }, { webhooks });
  expect(values).toMatchObject({
    webhookNamespaceSelectors: [{ key: "gates", operator: "In", values: ["on"] }],
    podMutatorWebhookConfig: { failurePolicy: "Fail" },
    serviceMutatorWebhookConfig: { failurePolicy: "Ignore", objectSelector: { matchExpressions: [{ key: "lb" }] } },
  });
  expect(values.objectSelector).toEqual({ matchExpressions: [notItself] });
});

test("the user's values merge as in Helm", () => {
  expect(mergeValues({ a: { b: 1, c: [1] }, d: 1 }, { a: { c: [2] }, d: null })).toEqual({
    a: { b: 1, c: [2] },
    d: null,
  });
});

test("a rollback of a Ballast that runs both controllers is blocked, until the named value separates them", async () => {
  const { upstream } = await valuesOf({ name: "aws-load-balancer-controller", args: ["--cluster-name=demo"] });
  const blockersWith = async (values: object) => {
    const { deployment } = await rendered({ clusterName: "demo", autoDiscovery: { clusterName: "demo" }, ...values });
    return blockersIn("rollback", { upstream, ballast: await installationOf(undefined, deployment) });
  };
  const [{ code, fix }] = await blockersWith({});
  expect(code).toBe("BothControllers");
  const [, key] = /autoscaler\.(\w+)=true/.exec(fix);
  expect(await blockersWith({ autoscaler: { [key]: true } })).toEqual([]);
});
