import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { targetGroupBindings } from "../../../src/api/binding.ts";
import {
  configMaps,
  deployments,
  endpointSlices,
  ingresses,
  leases,
  pods,
  type Resource,
  services,
} from "../../../src/api/resources.ts";
import { ballast, commandAccessKeyId } from "../../support/command.ts";
import { discoveryTag, Scaling, templateTag } from "../../support/scaling.ts";
import { eventually, type Space, useWorld } from "../../support/world.ts";
import { changesPlanned, expectRunToMake } from "./fidelity.ts";
import { addUpstreamDeployments } from "./upstream.ts";

const flags = [
  `--node-group-auto-discovery=asg:tag=${discoveryTag}`,
  "--scan-interval=500ms",
  "--replacement-overlap=1s",
];
const world = useWorld({ nodes: 1, controller: false, prepare: addUpstreamDeployments });
const scaling = new Scaling(world);
let shop: Space;

function ingress(annotations: Record<string, string> = {}, paths = ["/"]) {
  const prefixed = Object.entries({ "target-type": "ip", ...annotations }).map(([key, value]) => [
    `alb.ingress.kubernetes.io/${key}`,
    value,
  ]);
  const backend = { service: { name: "web", port: { number: 80 } } };
  const http = { paths: paths.map((path) => ({ path, pathType: "Prefix", backend })) };
  return stringify({
    apiVersion: "networking.k8s.io/v1",
    kind: "Ingress",
    metadata: { name: "web", annotations: Object.fromEntries(prefixed) },
    spec: { ingressClassName: "alb", rules: [{ host: "shop.example.com", http }] },
  });
}

function deployment(name: string, replicas: number, cpu: string) {
  const labels = { app: name };
  const spec = { nodeSelector: { group: "main" }, containers: [{ name, image: name, resources: { limits: { cpu } } }] };
  return stringify({
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name },
    spec: { replicas, selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  });
}

const planned = (input: string, flag = "-f") => changesPlanned(world, [flag, "-", "-nshop"], input);

async function explained(...args: string[]) {
  const { code, stdout, stderr } = await ballast(world, ["explain", ...args, "-n", "shop"]);
  expect(code, stderr).toBe(0);
  return stdout;
}

/** The version of what a controller could write to, leaving out the heartbeats of one that acts. */
async function stored() {
  const kinds: Resource[] = [ingresses, services, targetGroupBindings, configMaps, pods];
  const objects = (await Promise.all(kinds.map((kind) => world.kube.list(kind)))).flat();
  const told = (await world.events()).filter(({ source }) =>
    /ballast|cluster-autoscaler/.test(source?.component ?? ""),
  );
  return [
    ...[...objects, ...told].map(({ kind, metadata }) => `${kind} ${metadata.name} ${metadata.resourceVersion}`),
    ...(await world.kube.list(deployments)).map(({ metadata }) => `${metadata.name} ${metadata.generation}`),
    ...(await world.kube.list(leases)).map(({ metadata, spec }) => `${metadata.name} ${spec?.holderIdentity}`),
  ].filter((line) => !line.includes("cluster-autoscaler-status"));
}

describe("with only upstream's Deployments in the cluster", () => {
  test("plan and explain find their flags there, and write nothing", async () => {
    shop = await world.namespace({ name: "shop", gates: true });
    await shop.app("web");
    await shop.readyPods("web");
    await shop.ingress("first", { paths: { "/": "web" } });
    await scaling.group("main", { zones: "a" });
    const before = await stored();

    const [plan, explanation] = await Promise.all([
      ballast(world, ["plan", "-f", "-", "-n", "shop", "-A"], {
        input: `${ingress()}---\n${deployment("batch", 2, "1500m")}`,
      }),
      explained("ing/first"),
    ]);

    expect(plan.code, plan.stderr).toBe(2);
    expect(plan.stderr).toContain("Using the flags of Deployment kube-system/aws-load-balancer-controller.");
    expect(plan.stderr).toMatch(/Left out: .*ALBTargetControlAgent/);
    expect(plan.stdout).toMatch(/Ingress shop\/first\n {2}because Ingress shop\/first is new:/);
    expect(plan.stdout.match(/\+ load balancer /g)).toHaveLength(2);
    expect(plan.stdout.match(/\+ security group k8s-traffic-/g)).toHaveLength(1);
    expect(plan.stdout).toContain("size: 0 -> 2");
    expect(explanation).toContain("AWS has no load balancer for it.");
    const calls = world.aws.calls.filter(({ accessKeyId }) => accessKeyId === commandAccessKeyId);
    expect(calls.length).toBeGreaterThan(0);
    expect(calls.filter(({ write }) => write)).toEqual([]);
    expect(await stored()).toEqual(before);
    await shop.delete(ingresses, "first");
  });

  test("a manifest that Kubernetes would refuse is named by file and line", async () => {
    const input = `# The storefront\n${ingress().replace("ingressClassName", "ingresClassName")}`;
    const { code, stderr } = await ballast(world, ["plan", "-f", "-", "-n", "shop"], { input });
    expect(stderr).toMatch(/standard input:2: Kubernetes would refuse Ingress shop\/web: .*ingresClassName/);
    expect(code).toBe(1);
  });

  test("a value that Kubernetes would refuse is named by its own line", async () => {
    const input = ingress().replace("shop.example.com", "Shop_1");
    const line = input.split("\n").findIndex((text) => text.includes("Shop_1")) + 1;
    const { stderr } = await ballast(world, ["plan", "-f", "-", "-n", "shop"], { input });
    expect(stderr).toMatch(new RegExp(`standard input:${line}: Kubernetes would refuse .*Shop_1`));
  });

  test("a user who may only list gets the same load balancer, and learns what was not checked or read", async () => {
    const KUBECONFIG = await world.cluster.kubeconfigFor({ namespace: "shop", name: "reader" });
    const resources =
      "ingresses,services,ingressclasses,ingressclassparams.elbv2.k8s.aws,namespaces,nodes,targetgroupbindings.elbv2.k8s.aws";
    await world.cluster.kubectl(["create", "clusterrole", "reader", "--verb=get,list", `--resource=${resources}`]);
    await world.cluster.kubectl([
      "create",
      "clusterrolebinding",
      "reader",
      "--clusterrole=reader",
      "--serviceaccount=shop:reader",
    ]);

    const { code, stdout, stderr } = await ballast(world, ["plan", "-f", "-", "-n", "shop"], {
      input: ingress(),
      env: { KUBECONFIG },
    });

    expect(code, stderr).toBe(2);
    expect(stdout).toContain("+ load balancer k8s-shop-web-");
    expect(stdout).toContain("The API server did not check or default Ingress shop/web");
    expect(stdout).toMatch(/Not read: Targets and node rules: Cannot list (pods|endpointslices)/);
  });
});

describe("with the controller running", () => {
  test("run makes the planned writes for a new Ingress", async () => {
    await world.controller.start({ flags });
    const changes = await planned(ingress());
    expect(changes.map(({ operation }) => operation)).toEqual(
      expect.arrayContaining(["CreateLoadBalancer", "RegisterTargets"]),
    );
    await expectRunToMake(world, changes, () => shop.apply(ingress()));
  });

  test("run makes the planned writes for an edit", async () => {
    const edited = ingress({ "healthcheck-path": "/ready" }, ["/cart", "/"]);
    const changes = await planned(edited);
    expect(changes.find(({ operation }) => operation === "ModifyTargetGroup")?.cause.detail).toMatch(
      /Ingress shop\/web changed .*healthcheck-path/,
    );
    await expectRunToMake(world, changes, () => shop.apply(edited));
  });

  test("explain follows an Ingress, its Service, its binding and a URL down to the targets", async () => {
    const [binding] = await shop.list(targetGroupBindings);
    await eventually(async () =>
      expect(await explained("ingress", "web")).toMatch(/\[2 of 2 healthy\].*Recent writes.*healthcheck-path/s),
    );
    const from = world.aws.calls.length;
    const [url, service, bound] = await Promise.all([
      explained("http://shop.example.com/cart/7"),
      explained("svc/web"),
      explained(`tgb/${binding?.metadata.name}`),
    ]);

    expect(url).toMatch(
      /listener HTTP:80\n.*rule \d+ .*\/cart.*forward to k8s-shop-web.*It is a rule of Ingress shop\/web.*\[healthy\] {2}pod web-/s,
    );
    expect(service).toMatch(/its type is ClusterIP.*Made for Ingress shop\/web.*\[healthy\]/s);
    expect(bound).toMatch(/\[2 of 2 healthy\].*Recent writes.*targets: \+ /s);
    const calls = world.aws.calls.slice(from).filter(({ accessKeyId }) => accessKeyId === commandAccessKeyId);
    const listings = calls.filter(
      ({ operation, input }) =>
        /^Describe(LoadBalancers|TargetGroups)$/.test(operation) && !/Arns|Names/.test(JSON.stringify(input)),
    );
    expect(listings).toEqual([]);
  });

  test("explain names the gate that holds a pod", async () => {
    const metadata = { name: "sick", labels: { app: "web" }, annotations: { "sandbox.ballast/healthy": "false" } };
    await shop.apply({
      apiVersion: "v1",
      kind: "Pod",
      metadata,
      spec: { terminationGracePeriodSeconds: 0, containers: [{ name: "web", image: "web" }] },
    });
    const mark = world.mark();
    await eventually(async () =>
      expect(await explained("pod/sick")).toMatch(
        /gate target-health\.elbv2\.k8s\.aws\/k8s-shop-web\S+ \[holds the pod\].*\[unhealthy\]/s,
      ),
    );
    await shop.delete(pods, "sick");
    await eventually(() => expect(mark.writes().map(({ operation }) => operation)).toContain("DeregisterTargets"));
  });

  test("a dry run beside the acting controller takes no Lease and writes nothing", async () => {
    const dryFlags = [...flags, "--dry-run", "--default-tags=team=shop"];
    const dry = await world.newController({ flags: dryFlags, env: { AWS_ACCESS_KEY_ID: "dry" } });
    // The acting controller's last write is to its journal.
    await eventually(async () =>
      expect(JSON.stringify(await world.kube.list(configMaps))).toContain("DeregisterTargets"),
    );
    const before = await stored();

    await dry.start();
    await eventually(() => expect(JSON.stringify(dry.logs)).toMatch(/AddTags.*team/));
    await dry.stop();

    const calls = world.aws.calls.filter(({ accessKeyId }) => accessKeyId === "dry");
    expect(calls.length).toBeGreaterThan(0);
    expect(calls.filter(({ write }) => write)).toEqual([]);
    expect(await stored()).toEqual(before);
  });

  test("run makes the planned writes for a replacement", async () => {
    const edited = ingress({ scheme: "internet-facing" });
    const changes = await planned(edited);
    expect(changes.find(({ operation }) => operation === "CreateLoadBalancer")?.replaces).toMatch(
      /^load balancer k8s-shop-web/,
    );
    expect(changes.find(({ operation }) => operation === "DeleteLoadBalancer")?.when).toBe("later");
    await expectRunToMake(world, changes, () => shop.apply(edited));
  });

  test("a replacement that follows only from a default is held", async () => {
    const { code, stdout } = await ballast(world, ["plan", "-f", "-", "-n", "shop"], { input: ingress() });
    expect(stdout).toMatch(/= held \(ReplacementHeld\).*0 to replace, 0 to delete, 1 held/s);
    expect(code).toBe(2);
  });

  test("run makes the planned writes for a deletion", async () => {
    const changes = await planned(ingress(), "--deleted");
    expect(changes.map(({ operation }) => operation)).toContain("DeleteLoadBalancer");
    await expectRunToMake(world, changes, () => shop.delete(ingresses, "web"));
  });

  test("run makes the planned writes for a Service's network load balancer, and for its deletion", async () => {
    const annotations = { "service.beta.kubernetes.io/aws-load-balancer-nlb-target-type": "ip" };
    const plain = { apiVersion: "v1", kind: "Service", metadata: { name: "edge", annotations } };
    const spec = { selector: { app: "web" }, ports: [{ port: 80, targetPort: 8080 }] };
    const service = stringify({
      ...plain,
      spec: { ...spec, type: "LoadBalancer", loadBalancerClass: "service.k8s.aws/nlb" },
    });
    // Names in AWS come from the Service's UID and targets from its endpoints, so it must exist already.
    await shop.apply({ ...plain, spec });
    await eventually(async () => {
      const slices = await shop.list(endpointSlices, "kubernetes.io/service-name=edge");
      expect(slices.flatMap(({ endpoints }) => endpoints ?? [])).toHaveLength(2);
    });
    await expectRunToMake(world, await planned(service), () => shop.apply(service));
    expect([...world.aws.elb.loadBalancers.values()]).toMatchObject([{ type: "network" }]);
    expect(await explained("svc/edge")).toMatch(/listener TCP:80.*pod web-/s);

    await expectRunToMake(world, await planned(service, "--deleted"), () => shop.delete(services, "edge"));
    expect(world.aws.elb.loadBalancers.size).toBe(0);
  });

  test("a new claim that its provisioner binds at once does not keep a planned pod pending", async () => {
    const metadata = { name: "shared" };
    await world.root.apply({
      apiVersion: "storage.k8s.io/v1",
      kind: "StorageClass",
      metadata,
      provisioner: "efs.csi.aws.com",
    });
    const claim = {
      storageClassName: "shared",
      accessModes: ["ReadWriteMany"],
      resources: { requests: { storage: "1Gi" } },
    };
    const pod = {
      containers: [{ name: "wiki", image: "wiki", resources: { requests: { cpu: "1500m" } } }],
      nodeSelector: { group: "main" },
      volumes: [{ name: "pages", persistentVolumeClaim: { claimName: "shared" } }],
    };
    const items = [
      { apiVersion: "v1", kind: "PersistentVolumeClaim", metadata, spec: claim },
      { apiVersion: "v1", kind: "Pod", metadata, spec: pod },
    ];
    expect(await planned(JSON.stringify({ apiVersion: "v1", kind: "List", items }))).toMatchObject([
      { resource: "node group main" },
    ]);
  });

  test("run launches the planned nodes for a new Deployment", async () => {
    const batch = deployment("batch", 1, "1500m");
    const changes = await planned(batch);
    expect(changes).toMatchObject([{ resource: "node group main", differences: [{ from: "0", to: "1" }] }]);
    await expectRunToMake(world, changes, () => shop.apply(batch));
    expect(scaling.desired("main")).toBe(1);
  });

  test("explain says why a pod is pending, what keeps a node, and why its group grew", async () => {
    await shop.readyPods("batch", 1);
    await shop.apply(deployment("huge", 1, "64"));
    const [node] = await scaling.nodes("main", 1);
    const pod = await eventually(async () => {
      const [found] = await shop.list(pods, "app=huge");
      return found?.status?.conditions?.[0]?.reason === "Unschedulable"
        ? found
        : expect.fail("The scheduler has not seen it.");
    });

    const [pending, kept] = await Promise.all([
      explained(`po/${pod.metadata.name}`),
      explained(`no/${node?.metadata.name}`),
    ]);

    expect(pending).toMatch(/No group adds a node for it.*node group main {2}in \S+a: .*cpu/s);
    expect(kept).toMatch(/of group main.*It stays: .*pod shop\/batch-/s);
    await eventually(async () =>
      expect(await explained("ng/main")).toMatch(/size 1, from 0 to 10.*Recent writes.*size: 0 -> 1/s),
    );
  });

  test("explain of a pending pod fails when the groups cannot be read", async () => {
    const [pod] = await shop.list(pods, "app=huge");
    const args = ["explain", `po/${pod.metadata.name}`, "-nshop"];
    world.aws.iam.setPolicy("blind", { Statement: [{ Effect: "Allow", Action: "ec2:*", Resource: "*" }] });
    const KUBECONFIG = await world.cluster.kubeconfigFor({ namespace: "shop", name: "reader" });
    await world.cluster.kubectl(["create", "role", "pods", "-nshop", "--verb=get", "--resource=pods"]);
    await world.cluster.kubectl([
      "create",
      "rolebinding",
      "pods",
      "-nshop",
      "--role=pods",
      "--user=system:serviceaccount:shop:reader",
    ]);

    const [byAws, byKubernetes] = await Promise.all([
      ballast(world, args, { env: { AWS_ACCESS_KEY_ID: "blind" } }),
      ballast(world, args, { env: { KUBECONFIG } }),
    ]);

    expect(byAws.stdout).toMatch(/Not read: Node groups: .*DescribeAutoScalingGroups/);
    expect(byKubernetes.stdout).toMatch(/The scheduler says.*Not read: Node groups/s);
    expect([byAws.code, byKubernetes.code]).toEqual([1, 1]);
  });

  test("an OIDC client secret is in no output, whether it is live or in the files", async () => {
    const url = "https://login.example.com";
    const provider = { issuer: url, authorizationEndpoint: url, tokenEndpoint: url, userInfoEndpoint: url };
    const guarded = ingress({
      "certificate-arn": world.aws.acm.addCertificate({ domains: ["shop.example.com"] }).arn,
      "auth-type": "oidc",
      "auth-idp-oidc": JSON.stringify({ ...provider, secretName: "login" }),
    });
    const signIn = /oidc|login\.example/i;
    const [live, rotated] = ["live-hush-hush", "rotated-hush-hush"];
    const base64 = (text: string) => Buffer.from(text).toString("base64");
    const login = (fields: object) =>
      stringify({ apiVersion: "v1", kind: "Secret", metadata: { name: "login" }, ...fields });
    const first = `${login({ stringData: { clientID: "shop", clientSecret: live } })}---\n${guarded}`;
    const second = login({ data: { clientID: base64("other"), clientSecret: base64(rotated) } });
    const expectNoSecret = async (args: string[], shown: RegExp, input?: string) => {
      const runs = ["text", "json"].map((form) => ballast(world, [...args, "-nshop", "-o", form], { input }));
      for (const { stdout, stderr } of await Promise.all(runs)) {
        expect(stdout, stderr).toMatch(shown);
        for (const secret of ["hush", base64(live), base64(rotated)]) expect(stdout + stderr).not.toContain(secret);
      }
    };

    await expectNoSecret(["plan", "-f", "-"], signIn, first);
    await world.cluster.kubectl(["create", "role", "login", "-nshop", "--verb=get,list,watch", "--resource=secrets"]);
    await world.cluster.kubectl([
      "create",
      "rolebinding",
      "login",
      "-nshop",
      "--role=login",
      "--group=system:serviceaccounts",
    ]);
    await shop.apply(first);
    await shop.hostname("web");
    expect(JSON.stringify([...world.aws.elb.rules.values()])).toContain(live);
    await expectNoSecret(["explain", "ing/web"], signIn);
    await expectNoSecret(["explain", "https://shop.example.com/"], signIn);
    await expectNoSecret(["plan", "-f", "-"], signIn, `${second}---\n${guarded}`);

    await world.controller.stop();
    await shop.apply(second);
    await expectNoSecret(["plan"], signIn);
    await expectNoSecret(["explain", "ing/web"], /Outstanding|ModifyRule/);
  });

  test("explain of a group lists its own problems, and not those whose message holds its name", async () => {
    await scaling.group("tag", { zones: "a" });
    await scaling.group("batch", { zones: "a", tags: { [`${templateTag}resources/memory`]: "plenty" } });

    const [ofTag, ofBatch] = await Promise.all([explained("ng/tag"), explained("ng/batch", "-o", "json")]);

    expect(ofTag).not.toContain("InvalidNodeGroupTag");
    expect(JSON.parse(ofBatch).pending[0].problems).toEqual([
      {
        code: "InvalidNodeGroupTag",
        subject: expect.objectContaining({ kind: "ConfigMap" }),
        evidence: expect.stringMatching(/^The tag .* of group batch /),
        remedy: expect.any(String),
      },
    ]);
  });
});
