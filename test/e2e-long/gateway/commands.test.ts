// plan, explain and doctor on Gateways, from before their CRDs are installed until those are removed. The order matters.
import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { definitionOf, gatewayApiKinds, installGatewayApi } from "../../../sandbox/gateway-api.ts";
import { addStandIn } from "../../../sandbox/stand-in.ts";
import { gatewayClasses, gateways, routeResources } from "../../../src/api/gateway.ts";
import { listenerRuleConfigurations } from "../../../src/api/gateway-configuration.ts";
import { customResourceDefinitions, qualifiedName } from "../../../src/api/resources.ts";
import { packagePath } from "../../../src/common/package-path.ts";
import { changesPlanned, expectRunToMake } from "../../e2e/diagnosis/fidelity.ts";
import { ballast } from "../../support/command.ts";
import { rule, to } from "../../support/gateways.ts";
import { findingOn, pasteAll, remedy, warningOn } from "../../support/remedies/index.ts";
import { eventually, Space, useWorld } from "../../support/world.ts";
import { said } from "../on-call.ts";

const flags = ["--controllers=load-balancers", "--min-target-group-drain-time=0s"];
const world = useWorld({ controller: { flags }, prepare: (sandbox) => addStandIn(sandbox, "ballast", flags) });
const store = () => new Space(world.kube, "store");
const example = readFileSync(packagePath("examples", "gateway.yaml"), "utf8");
const { HTTPRoute: httpRoutes, TCPRoute: tcpRoutes } = routeResources;

const object = (kind: string, name: string, spec: object, version = "v1") => ({
  apiVersion: `gateway.networking.k8s.io/${version}`,
  kind,
  metadata: { name },
  spec,
});
const route = (name: string, rules = [rule()], spec = {}) =>
  object("HTTPRoute", name, { parentRefs: [{ name: "edge" }], hostnames: ["store.example.com"], rules, ...spec });
const gateway = (name: string, gatewayClassName: string, spec = {}) =>
  object("Gateway", name, { gatewayClassName, listeners: [{ name: "http", port: 80, protocol: "HTTP" }], ...spec });

async function planOf(input: string | object, flag = "-f") {
  const text = typeof input === "string" ? input : stringify(input);
  const { code, stdout, stderr } = await ballast(world, ["plan", flag, "-", "-nstore"], { input: text });
  return { code, text: stdout + stderr };
}

const answer = async (path = "/", name = "edge") => {
  const [{ value: loadBalancer }] = (await store().get(gateways, name)).status.addresses;
  return world.aws.elb.route({ loadBalancer, port: 80, host: "store.example.com", path });
};
const isServed = async (path?: string, name?: string) =>
  expect((await answer(path, name)).targetGroups[0].serving).not.toEqual([]);
const expectClean = (...args: string[]) =>
  eventually(async () => {
    const { code, stdout, stderr } = await ballast(world, args);
    expect(code, stdout + stderr).toBe(0);
  });

describe("without the Gateway API", () => {
  test("the whole example is planned as if its CRDs were there", async () => {
    const { code, text } = await planOf(example.replaceAll("k8s.io/v1\n", "k8s.io/v1beta1\n"));
    expect(code, text).toBe(2);
    expect(text).toContain("scheme: internet-facing");
    expect(text).toContain("+ rule for host store.example.com, path /* on HTTP:80");
    expect(text).toMatch(/did not check or default .*Gateway store\/edge/);
    expect(text).not.toMatch(/^ +!|Not read/m);
  });

  test.each([
    [["hostnames: [store.example.com]", "hostnames: store.example.com"], /:\d+.*spec.hostnames must be a list/],
    [["port: 80, protocol", 'port: "80", protocol'], /spec.listeners.0.port must be a number/],
    [["  name: ballast", "  name: Ballast class"], /:5: Kubernetes would refuse the GatewayClass name "Ballast class"/],
    [["kind: HTTPRoute", "kind: HttpRoute"], /Did you mean HTTPRoute\?/],
    [["gateway.k8s.aws/v1", "elbv2.k8s.aws/v1beta1"], /Write LoadBalancerConfiguration as gateway.k8s.aws\/v1,/],
    [["scheme: internet-facing", "schema: internet-facing"], /unknown field "spec.schema"/],
  ])("a mistake in it is named: %j", async ([right, wrong], message) => {
    expect(await planOf(example.replace(right, wrong))).toEqual({ code: 1, text: expect.stringMatching(message) });
  });

  test("explain names the CRD, and doctor finds nothing", async () => {
    expect(await said(world, "explain", "httproute/web")).toContain("no CRD httproutes.gateway.networking.k8s.io");
    await expectClean("doctor");
  });
});

describe("with the example applied", () => {
  test("it serves, beside another controller's Gateway that gets no finding", async () => {
    await installGatewayApi(
      world.kube,
      gatewayApiKinds.filter((kind) => kind !== tcpRoutes),
    );
    await world.root.apply(example);
    await store().apply(
      object("GatewayClass", "istio", { controllerName: "istio.io/gateway-controller" }),
      gateway("mesh", "istio"),
      route("meshed", [rule("/", { backendRefs: [to("absent")] })], { parentRefs: [{ name: "mesh" }] }),
      route("waiting", [rule()], { parentRefs: [{ name: "another-mesh" }] }),
    );
    await eventually(isServed);
    await expectClean("plan");
    await expectClean("doctor", "--patience=0s");
    expect(await said(world, "explain", "httproute/store/meshed")).toContain("belongs to istio.io/gateway-controller");
  });

  test("a route's creation and deletion are planned as they are made", async () => {
    const help = route("help", [
      { matches: [{ path: { value: "/help" } }], filters: [redirectTo("help.example.com")] },
    ]);
    const made = await changesPlanned(world, ["-f", "-", "-nstore"], stringify(help));
    expect(made.map(({ operation }) => operation)).toContain("CreateRule");
    await expectRunToMake(world, made, () => store().apply(help));

    const moved = { ...help, spec: { ...help.spec, parentRefs: [{ name: "mesh" }] } };
    expect((await planOf(moved)).text).toContain("- rule for host store.example.com, path /help or /help/*");
    const removed = await changesPlanned(world, ["--deleted", "-", "-nstore"], stringify(help));
    expect(removed.map(({ operation }) => operation)).toContain("DeleteRule");
    await expectRunToMake(world, removed, () => store().delete(httpRoutes, "help"));
  });

  test("a configuration alone shows the Gateways that it shapes", async () => {
    const { text } = await planOf({
      apiVersion: "gateway.k8s.aws/v1beta1",
      kind: "TargetGroupConfiguration",
      metadata: { name: "web" },
      spec: {
        targetReference: { name: "web" },
        defaultConfiguration: { healthCheckConfig: { healthCheckPath: "/up" } },
      },
    });
    expect(text).toMatch(/^Gateway store\/edge\n.*health check path: \/ -> \/up/s);
  });

  test("a version that the cluster does not serve is refused, and a kind that Ballast does not read is named", async () => {
    expect(await planOf(object("GRPCRoute", "old", {}, "v1alpha2"))).toEqual({
      code: 1,
      text: expect.stringContaining("Write GRPCRoute as gateway.networking.k8s.io/v1, not"),
    });
    expect((await planOf(object("BackendTLSPolicy", "tls", {}))).text).toContain("does not carry out this kind");
  });

  test("of two routes with one match, explain gives each its own rule, and says why the older wins", async () => {
    await store().apply(route("younger"));
    await eventually(async () =>
      expect(await said(world, "explain", "http://store.example.com/cart")).toMatch(
        /listener "http" of Gateway store\/edge.*rule 1 .*rule of HTTPRoute store\/web.*2 of 2 healthy.*Rule 2, of HTTPRoute store\/younger, matches too and comes later: of equal matches the oldest/,
      ),
    );
    const own = await said(world, "explain", "httproutes/younger", "-A");
    expect(own).toMatch(/rule 2 host store.example.com.*UnreachableRule/);
    expect(own).not.toContain("rule 1 ");
    expect(await said(world, "explain", "httproute/store/web")).not.toContain("UnreachableRule");
    await store().delete(httpRoutes, "younger");
  });

  test("a Service and its pods name the route", async () => {
    const [{ metadata }] = await store().readyPods("web");
    for (const subject of ["service/store/web", `pod/store/${metadata.name}`]) {
      const text = await said(world, "explain", subject);
      expect(text).toContain("Service store/web is a backend of HTTPRoute store/web, which names Gateway store/edge.");
    }
  });

  test("a user who may not list routes is told so, and is shown no deletion", async () => {
    const verbs = ["get", "list"];
    const others = ["", "apps", "networking.k8s.io", "discovery.k8s.io", "elbv2.k8s.aws", "gateway.k8s.aws"];
    const metadata = { name: "no-routes" };
    const account = { kind: "ServiceAccount", namespace: "default", name: "reader" };
    const apiGroup = "rbac.authorization.k8s.io";
    await world.root.apply(
      { apiVersion: "v1", kind: account.kind, metadata: { name: account.name } },
      {
        apiVersion: `${apiGroup}/v1`,
        kind: "ClusterRole",
        metadata,
        rules: [
          { apiGroups: others, resources: ["*"], verbs },
          { apiGroups: ["gateway.networking.k8s.io"], resources: ["gateways", "gatewayclasses"], verbs },
        ],
      },
      {
        apiVersion: `${apiGroup}/v1`,
        kind: "ClusterRoleBinding",
        metadata,
        roleRef: { apiGroup, kind: "ClusterRole", ...metadata },
        subjects: [account],
      },
    );
    const env = { KUBECONFIG: await world.cluster.kubeconfigFor(account) };
    for (const args of [["plan"], ["explain", "gateway/store/edge"], ["doctor", "--check=manifests,orphans"]]) {
      await eventually(async () => {
        const { code, stdout, stderr } = await ballast(world, args, { env });
        expect([code, stdout + stderr]).toEqual([1, expect.stringMatching(/Cannot\s+list\s+\w+.gateway.networking/)]);
        expect(stdout).not.toMatch(/deleted|ORPH/);
      });
    }
  });
});

function redirectTo(hostname: string) {
  return { type: "RequestRedirect", requestRedirect: { hostname } };
}

describe("remedies", () => {
  remedy("NotAttached", "name the Gateway's namespace", async () => {
    await store().patch(gateways, "edge", {
      spec: {
        listeners: [{ name: "http", port: 80, protocol: "HTTP", allowedRoutes: { namespaces: { from: "All" } } }],
      },
    });
    const blog = await world.namespace({ name: "blog" });
    const stray = route("blog", [
      { matches: [{ path: { value: "/blog" } }], filters: [redirectTo("blog.example.com")] },
    ]);
    await blog.apply(stray);
    expect(await said(world, "explain", "httproute/blog/blog")).toMatch(
      /Gateway blog\/edge \[does not exist\].*set namespace/,
    );
    expect(await findingOn(world, "blog/blog", "--check=manifests")("ING003")).toContain("does not exist");
    return {
      printed: warningOn(world, { kind: "HTTPRoute", namespace: "blog", name: "blog" }),
      says: /For Gateway store\/edge, set namespace: (\w+) in parentRefs/,
      follow: ({ named: [namespace] }) =>
        blog.patch(httpRoutes, "blog", { spec: { parentRefs: [{ name: "edge", namespace }] } }),
      works: async () => expect((await answer("/blog")).action.Type).toBe("redirect"),
    };
  });

  const infrastructure = {
    parametersRef: { group: "gateway.k8s.aws", kind: "LoadBalancerConfiguration", name: "public" },
  };

  remedy("InvalidClass", "create the GatewayClass", async () => {
    await store().apply(gateway("second", "aws", { infrastructure }));
    await store().apply(route("second", [rule()], { parentRefs: [{ name: "second" }] }));
    return {
      printed: warningOn(world, { kind: "Gateway", namespace: "store", name: "second" }),
      says: /or create that class: /,
      follow: pasteAll(world),
      works: () => isServed("/", "second"),
    };
  });

  remedy("InvalidClass", "create the GatewayClass again with another controllerName", async () => {
    const named = (controllerName: string) => object("GatewayClass", "typo", { controllerName });
    await store().apply(named("ingress.k8s.aws/alb"), gateway("third", "typo"));
    return {
      printed: warningOn(world, { kind: "Gateway", namespace: "store", name: "third" }),
      says: /Delete the class, and create it again with .* or (\S+)\.$/,
      async follow({ named: [controllerName] }) {
        await world.root.delete(gatewayClasses, "typo");
        await world.root.apply(named(controllerName));
      },
      works: async () => expect((await answer("/", "third")).action.FixedResponseConfig.StatusCode).toBe("404"),
    };
  });

  remedy("LEAD005", "upgrade the Gateway API", async () => {
    const current = definitionOf(tcpRoutes);
    const [v1] = current.spec.versions;
    const serving = (...versions) => ({ ...current, spec: { ...current.spec, versions } });
    const printed = findingOn(world, qualifiedName(tcpRoutes), "--check=controllers");
    await store().apply(gateway("streams", "ballast", { listeners: [{ name: "tcp", port: 80, protocol: "TCP" }] }));
    expect(await printed("LEAD005")).toMatch(/^WARN.*has no CRD.*Gateway\s+store\/streams/s);
    await world.root.apply(serving({ ...v1, name: "v1alpha2" }));
    const old = object(
      "TCPRoute",
      "web",
      { parentRefs: [{ name: "streams" }], rules: [{ backendRefs: [to("web")] }] },
      "v1alpha2",
    );
    await eventually(async () => expect(await world.kube.resourceOf(old)).toBeDefined());
    await store().apply(old);
    expect((await planOf(old)).text).toContain("Not judged: TCPRoute web: Ballast reads only");
    return {
      printed,
      says: /^FAIL.* does not see TCPRoute store\/web\. fix +Install the CRDs of Gateway API v1.6 or later/,
      async follow(found) {
        await pasteAll(world)(found);
        await world.root.apply(serving(v1, { ...v1, name: "v1alpha2", storage: false }));
      },
      works: () => isServed("/", "streams"),
    };
  });

  remedy("LEAD005", "install the chart's CRDs", async () => {
    const name = qualifiedName(listenerRuleConfigurations);
    await world.root.delete(customResourceDefinitions, name);
    return {
      printed: findingOn(world, name, "--check=controllers"),
      says: /Install the chart's CRDs/,
      follow: pasteAll(world),
      works: async () => expect(await store().list(listenerRuleConfigurations)).toEqual([]),
    };
  });
});

describe("with no controller", () => {
  test("doctor says that a new Gateway waits for one", async () => {
    await expectClean("plan");
    await world.controller.stop();
    await store().apply(gateway("late", "ballast"));
    expect(await said(world, "doctor", "--check=controllers")).toMatch(/LEAD001.*Gateway store\/late waits for one/);
  });

  remedy("FIN001", "remove a Gateway's finalizer", async () => {
    await store().patch(gateways, "late", { metadata: { finalizers: ["example.com/other", "gateway.k8s.aws/alb"] } });
    await store().delete(gateways, "late");
    return {
      printed: findingOn(world, "store/late", "--check=finalizers"),
      says: /Nothing is left to do for it in AWS/,
      follow: pasteAll(world),
      works: async () =>
        expect((await store().get(gateways, "late")).metadata.finalizers).toEqual(["example.com/other"]),
    };
  });

  test("a load balancer is an orphan once its Gateway is gone, and all are once the CRD is", async () => {
    const orphans = async () => (await findingOn(world, /./, "--check=orphans")("ORPH001")).match(/^WARN/gm).length;
    const release = (name: string) => store().patch(gateways, name, { metadata: { finalizers: null } });
    await release("third");
    await store().delete(gateways, "third");
    expect(await orphans()).toBe(1);
    for (const { metadata } of await store().list(gateways)) await release(metadata.name);
    await world.root.delete(customResourceDefinitions, qualifiedName(gateways));
    await world.root.gone(customResourceDefinitions, qualifiedName(gateways));
    await eventually(async () => expect(await orphans()).toBe(4));
  });
});
