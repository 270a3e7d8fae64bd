import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import schema from "../../../charts/ballast/values.schema.json" with { type: "json" };
import { parseManifests } from "../../../sandbox/manifests.ts";
import { gateInjectionLabel, namespacesByWebhook } from "../../../sandbox/webhook.ts";
import { matchesSelector } from "../../../src/api/selector.ts";
import { controllers } from "../../../src/cli/controllers.ts";
import { packagePath } from "../../../src/common/package-path.ts";
import { version } from "../../../src/common/version.ts";
import { readInvocation } from "../../../src/runtime/invocation.ts";
import { chart, renderText } from "../../support/chart.ts";

const fileOf = (name: string) => readFileSync(join(chart, name), "utf8");
const groups = { autoDiscovery: { clusterName: "prod" } };

async function render(values = {}) {
  const objects = parseManifests(await renderText(values));
  const all = (kind: string) => objects.filter((object) => object.kind === kind);
  const names = (kind: string) => all(kind).map(({ metadata }) => metadata.name);
  const podOf = (name = "ballast") =>
    all("Deployment").find(({ metadata }) => metadata.name === name).spec.template.spec;
  /** The flags, as the controller itself reads them. */
  const flagsOf = (name?: string) => {
    const invocation = readInvocation(podOf(name).containers[0].args.slice(1), controllers);
    for (const half of invocation.controllers) half.check?.(invocation);
    return Object.fromEntries([...invocation.given].map(([flag, given]) => [flag, given.join(" ")]));
  };
  const webhooks = objects.flatMap((object) => object.webhooks ?? []);
  return { all, names, podOf, flagsOf, webhooks };
}

describe.concurrent("the chart", () => {
  test("renders the same twice, with no certificate in it, at the package's version", async () => {
    const [first, second] = await Promise.all([renderText(groups), renderText(groups)]);
    expect(second).toBe(first);
    expect(first).not.toMatch(/caBundle|tls\.key/);
    expect(parse(fileOf("Chart.yaml"))).toMatchObject({ version, appVersion: version });
  });

  test("by default runs two hardened, spread replicas, and only one webhook fails closed", async () => {
    const { all, podOf, webhooks, flagsOf } = await render();
    expect(all("Deployment").map(({ spec }) => spec.replicas)).toEqual([2]);
    expect(all("PodDisruptionBudget")).toMatchObject([{ spec: { maxUnavailable: 1 } }]);
    expect(podOf()).toMatchObject({
      priorityClassName: "system-cluster-critical",
      topologySpreadConstraints: [
        { topologyKey: "topology.kubernetes.io/zone" },
        { topologyKey: "kubernetes.io/hostname" },
      ],
      containers: [
        {
          securityContext: { runAsNonRoot: true, readOnlyRootFilesystem: true, allowPrivilegeEscalation: false },
          readinessProbe: { httpGet: { path: "/readyz" } },
          env: [{ name: "NODE_OPTIONS", value: "--max-old-space-size=768" }],
        },
      ],
    });
    expect(flagsOf().controllers).toBe("load-balancers");
    expect(webhooks.filter(({ failurePolicy }) => failurePolicy === "Fail").map(({ name }) => name)).toEqual([
      "mservice.elbv2.k8s.aws",
    ]);
  });

  test("sends a namespace's pods to at most one webhook, and the sandbox does the same", async () => {
    const { webhooks } = await render({ podMutatorWebhookConfig: { failurePolicy: "Fail" } });
    const ofPods = webhooks.filter(({ name }) => name.includes("mpod"));
    expect(Object.fromEntries(ofPods.map((one) => [one.name, one.namespaceSelector.matchExpressions]))).toEqual(
      namespacesByWebhook,
    );
    expect(ofPods.map(({ reinvocationPolicy }) => reinvocationPolicy)).toEqual(Array(4).fill("IfNeeded"));
    const policies = (name, gates?, preStop?) => {
      const labels = { "kubernetes.io/metadata.name": name, [gateInjectionLabel]: gates, "ballast/pre-stop": preStop };
      return ofPods
        .filter((one) => matchesSelector(one.namespaceSelector, labels))
        .map((one) => one.failurePolicy)
        .join();
    };
    const values = [undefined, "enabled", "disabled"];
    const table = (name) => values.map((gates) => values.map((preStop) => policies(name, gates, preStop)));
    expect(table("shop")).toEqual([
      ["Ignore", "Ignore", "Ignore"],
      ["Fail", "Fail", "Fail"],
      ["Ignore", "Ignore", ""],
    ]);
    expect(table("kube-system")).toEqual([
      ["", "Ignore", ""],
      ["Fail", "Fail", "Fail"],
      ["", "Ignore", ""],
    ]);
  });

  test("gives both upstreams' values their meanings", async () => {
    const { all, podOf, flagsOf } = await render({
      ...groups,
      region: "{{ .Values.global.region }}",
      global: { region: "eu-west-1" },
      enableShield: false,
      awsMaxRetries: 0,
      interruptionQueue: "prod-interruptions",
      defaultTags: { team: "shop", cost: 12000000 },
      externalManagedTags: ["a", "b"],
      controllerConfig: { featureGates: { NLBSecurityGroup: false } },
      metricsBindAddr: ":9442",
      autoscalingGroups: [{ name: "main", minSize: 0, maxSize: 5 }],
      extraArgs: { "balance-similar-node-groups": null, "startup-taint_1": "a", "startup-taint_2": "b", v: 4 },
      expanderPriorities: { 10: [".*spot.*"] },
      securityContext: { fsGroup: 7, runAsUser: 7 },
      resources: { limits: { memory: "2G" } },
      extraEnv: { NODE_OPTIONS: "--cpu-prof" },
      podDisruptionBudget: { minAvailable: 1 },
      rbac: { serviceAccount: { name: "old", annotations: { "eks.amazonaws.com/role-arn": "arn" } } },
    });
    expect(flagsOf()).toMatchObject({
      controllers: "load-balancers,autoscaler",
      "aws-region": "eu-west-1",
      "enable-shield": "false",
      "aws-max-retries": "0",
      "interruption-queue": "prod-interruptions",
      "default-tags": "cost=12000000,team=shop",
      "external-managed-tags": "a,b",
      "feature-gates": "NLBSecurityGroup=false",
      nodes: "0:5:main",
      "node-group-auto-discovery": "asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/prod",
      "balance-similar-node-groups": "true",
      "startup-taint": "a b",
    });
    const [container] = podOf().containers;
    expect(container.ports).toContainEqual({ name: "metrics", containerPort: 9442, protocol: "TCP" });
    expect(container.env).toEqual([{ name: "NODE_OPTIONS", value: "--max-old-space-size=1430 --cpu-prof" }]);
    expect([
      podOf().securityContext.fsGroup,
      container.securityContext.fsGroup,
      container.securityContext.runAsUser,
    ]).toEqual([7, undefined, 7]);
    expect(all("PodDisruptionBudget")[0].spec).not.toHaveProperty("maxUnavailable");
    expect(all("ServiceAccount")).toMatchObject([
      { metadata: { name: "old", annotations: { "eks.amazonaws.com/role-arn": "arn" } } },
    ]);
    expect(parse(all("ConfigMap")[0].data.priorities)).toEqual({ 10: [".*spot.*"] });
  });

  test("runs each controller as its own Deployment, whose existing ServiceAccount gets only that half's roles", async () => {
    const { all, names, flagsOf, podOf } = await render({
      ...groups,
      serviceAccount: { create: false, name: "lb" },
      autoscaler: {
        separate: true,
        serviceAccount: { create: false, name: "ca" },
        extraArgs: { "leader-elect-resource-name": "shard" },
      },
    });
    expect([flagsOf().controllers, flagsOf("ballast-autoscaler").controllers]).toEqual([
      "load-balancers",
      "autoscaler",
    ]);
    expect([names("ServiceAccount"), podOf("ballast-autoscaler").serviceAccountName]).toEqual([[], "ca"]);
    for (const { metadata, subjects } of [...all("ClusterRoleBinding"), ...all("RoleBinding")]) {
      expect(subjects.map(({ name }) => name)).toEqual([metadata.name.includes("autoscaler") ? "ca" : "lb"]);
    }
    expect(JSON.stringify(all("Role"))).toContain('"resourceNames":["shard"]');
  });

  test("gives the account under rbac to the autoscaler, and lets its defaults undo nothing", async () => {
    const serviceAccount = { create: false, name: "lb" };
    const apart = await render({
      ...groups,
      serviceAccount,
      rbac: { serviceAccount: { name: "ca" } },
      autoscaler: { separate: true },
    });
    const accounts = [apart.podOf().serviceAccountName, apart.podOf("ballast-autoscaler").serviceAccountName];
    expect([accounts, apart.names("ServiceAccount")]).toEqual([["lb", "ca"], ["ca"]]);
    const joined = await render({ ...groups, serviceAccount, rbac: { serviceAccount: { create: true, name: "" } } });
    expect([joined.podOf().serviceAccountName, joined.names("ServiceAccount")]).toEqual(["lb", []]);
  });

  test("expands the templates that upstream's charts expand, and takes their empty map for no spread", async () => {
    const account = "{{ .Values.global.account }}";
    const { all, podOf } = await render({
      global: { account: "111122223333" },
      serviceAccount: { annotations: { "eks.amazonaws.com/role-arn": `arn:aws:iam::${account}:role/lb` } },
      rbac: { annotations: { owner: account } },
      serviceMonitor: { enabled: true, relabelings: [{ replacement: account }] },
      prometheusRule: { enabled: true, rules: [{ alert: "A", annotations: { summary: "{{`{{ $value }}`}}" } }] },
      topologySpreadConstraints: {},
    });
    expect([all("ServiceAccount")[0].metadata.annotations, all("Role")[0].metadata.annotations]).toEqual([
      { "eks.amazonaws.com/role-arn": "arn:aws:iam::111122223333:role/lb" },
      { owner: "111122223333" },
    ]);
    expect(all("ServiceMonitor")[0].spec.endpoints[0].relabelings).toEqual([{ replacement: "111122223333" }]);
    expect(all("PrometheusRule")[0].spec.groups[1].rules[0].annotations.summary).toBe("{{ $value }}");
    expect(podOf().topologySpreadConstraints).toHaveLength(2);
  });

  test("follows a flag whose value is the next argument, and never overlaps pods that hold no Lease", async () => {
    const { all, podOf } = await render({
      ...groups,
      replicaCount: 1,
      customArgs: ["--leader-election-id", "shard", "--health-probe-bind-addr", ":9000", "--leader-elect=false"],
    });
    expect(JSON.stringify(all("Role"))).toContain('"resourceNames":["shard"]');
    expect(podOf().containers[0].ports).toContainEqual({ name: "health", containerPort: 9000, protocol: "TCP" });
    expect(all("Deployment")[0].spec.strategy).toEqual({ type: "Recreate" });
  });

  test("passes each disruption budget whole, and grants no patch of pods where none may surge", async () => {
    const disruptionBudgets = ["nodes=10%,evictions=200/h", "nodes=0,during=Mon-Fri 08:00-19:00 Europe/Berlin"];
    const [plain, off] = await Promise.all([
      render({ ...groups, disruptionBudgets }),
      render({ ...groups, extraArgs: { "surge-lone-replicas": false } }),
    ]);
    expect(plain.flagsOf()["disruption-budget"]).toBe(disruptionBudgets.join(" "));
    const patchesPods = ({ all }) =>
      all("ClusterRole").some(({ rules }) =>
        rules.some(({ resources, verbs }) => resources.includes("pods") && verbs.includes("patch")),
      );
    expect([plain, off].map(patchesPods)).toEqual([true, false]);
  });

  test("registers no webhook for the autoscaler alone, or for a dry run", async () => {
    const alone = await render({ ...groups, clusterName: "", loadBalancers: { enabled: false } });
    expect([alone.webhooks, alone.names("IngressClass"), alone.names("Secret")]).toEqual([[], [], []]);
    expect((await render({ dryRun: true })).webhooks).toEqual([]);
  });

  test("mounts a certificate from cert-manager or from the values, and then lets Ballast write none", async () => {
    const managed = await render({ enableCertManager: true });
    const given = await render({ webhookTLS: { caCert: "ca", cert: "cert", key: "key" } });
    for (const { flagsOf, podOf, all } of [managed, given]) {
      expect(flagsOf()).not.toHaveProperty("webhook-cert-secret");
      expect(podOf().containers[0].volumeMounts[0].mountPath).toBe(flagsOf()["webhook-cert-dir"]);
      expect(podOf().volumes[0].secret.secretName).toBe("ballast-webhook-tls");
      expect(JSON.stringify([all("Role"), all("ClusterRole")])).not.toContain("secrets");
    }
    const serving = managed.all("Certificate").find(({ metadata }) => metadata.name === "ballast-webhook");
    expect(serving.spec).toMatchObject({
      secretName: "ballast-webhook-tls",
      dnsNames: ["ballast-webhook.kube-system.svc"],
    });
    expect(managed.all("MutatingWebhookConfiguration")[0].metadata.annotations).toEqual({
      "cert-manager.io/inject-ca-from": "kube-system/ballast-webhook",
    });
    expect(given.names("Secret")).toEqual(["ballast-webhook-tls"]);
    expect(new Set(given.webhooks.map(({ clientConfig }) => clientConfig.caBundle))).toEqual(new Set([btoa("ca")]));
  });

  test("delays Karpenter by a pod on each of its nodes, whose sleep fits its grace period", async () => {
    const off = { karpenter: { terminationDelaySeconds: 0 } };
    const autoscalerAlone = { loadBalancers: { enabled: false }, autoDiscovery: { clusterName: "demo" } };
    for (const values of [off, autoscalerAlone]) expect((await render(values)).all("DaemonSet")).toEqual([]);
    const karpenter = { tolerations: [{ key: "gpu", operator: "Exists" }] };
    const { all, podOf } = await render({ karpenter, imagePullSecrets: [{ name: "registry" }] });
    expect(all("DaemonSet")[0].spec.template.spec).toMatchObject({
      terminationGracePeriodSeconds: 182,
      tolerations: karpenter.tolerations,
      imagePullSecrets: [{ name: "registry" }],
      containers: [{ image: podOf().containers[0].image, lifecycle: { preStop: { sleep: { seconds: 180 } } } }],
    });
  });

  test("makes a ServiceMonitor that finds its Service, alerts and a dashboard", async () => {
    const on = { enabled: true };
    const { all } = await render({ serviceMonitor: on, prometheusRule: on, grafanaDashboard: on });
    const [{ spec }] = all("ServiceMonitor");
    const service = all("Service").find(({ metadata }) => metadata.name === "ballast-metrics");
    expect(service.metadata.labels).toMatchObject({ ...spec.selector.matchLabels, [spec.jobLabel]: "ballast" });
    expect(service.spec.ports[0].name).toBe(spec.endpoints[0].port);
    expect(all("PrometheusRule")[0].spec).toEqual(parse(fileOf("files/alerts.yaml")));
    expect(JSON.parse(all("ConfigMap")[0].data["ballast.json"])).toEqual(JSON.parse(fileOf("files/dashboard.json")));
  });

  test.each([
    [{ clustername: "x", defaultTargetType: "pod" }, /(?=.*clustername)(?=.*defaultTargetType)/s],
    [{ clusterName: "" }, /need clusterName/],
    [{ image: {} }, /Set image.repository/],
    [{ image: { repository: "localhost/aws-load-balancer-controller" } }, /which Ballast replaces/],
    [{ loadBalancers: { enabled: false } }, /both controllers are off/],
    [{ resources: { limits: { memory: "512m" } } }, /needs 128Mi or more/],
    [{ ...groups, extraArgs: { "leader-elect": false } }, /every replica of ballast would act at once/],
    [{ ...groups, serviceAccount: { name: "lb" }, rbac: { serviceAccount: { name: "ca" } } }, /autoscaler.separate/],
    [{ karpenter: { terminationDelaySeconds: 70, tolerations: [{ operator: "Exists" }] } }, /would not wait/],
    [{ autoscaling: { enabled: true } }, /does not support autoscaling.enabled/],
  ])("refuses %j", async (values, message) => {
    await expect(renderText(values)).rejects.toThrow(message);
  });
});

test("each value that sets a flag is in the schema, and its flag exists", () => {
  const table = Object.assign({}, ...Object.values(parse(fileOf("files/flags.yaml"))));
  expect(Object.keys(table).filter((name) => !(name in schema.properties))).toEqual([]);
  const manual = readFileSync(packagePath("docs", "reference", "flags.md"), "utf8");
  expect(Object.values(table).filter((flag) => !manual.includes(`\`--${flag}\``))).toEqual([]);
});

test("the alerts and the dashboard use only series that the code exports", () => {
  const source = readdirSync(packagePath("src"), { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith(".ts"))
    .map((file) => readFileSync(packagePath("src", file), "utf8"))
    .join("");
  const series = (fileOf("files/alerts.yaml") + fileOf("files/dashboard.json")).match(/\w+_\w+(?=\{job=)/g);
  const declared = (name: string) => name.replace(/^(cluster_autoscaler|aws_api|workqueue)_|_bucket$/g, "");
  expect(series.filter((name) => !source.includes(declared(name)))).toEqual([]);
});
