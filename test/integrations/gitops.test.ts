// docs/integrations/argo-cd.md and flux.md, against the objects of a running Ballast. The tests run in order.
import { expect, test } from "vitest";
import { parse } from "yaml";
import { runProgram } from "../../sandbox/host/process.ts";
import { targetGroupBindings } from "../../src/api/binding.ts";
import { gateways, routeResources } from "../../src/api/gateway.ts";
import { ingresses, services } from "../../src/api/resources.ts";
import { bind, networking, targetGroup } from "../e2e/targets/fixture.ts";
import { fileOf, forTheChart } from "../e2e-long/integrations/support.ts";
import { alb, nlb } from "../support/balancers.ts";
import { chart, helm } from "../support/chart.ts";
import { gateway, manifest, route, rule, to } from "../support/gateways.ts";
import { eventually, Space, useWorld } from "../support/world.ts";
import { installLua } from "./programs.ts";

const world = useWorld({ ...forTheChart, gatewayApi: true });
const shop = () => new Space(world.kube, "shop");
const kubectl = (args: string, input?: string) => world.cluster.kubectl(args.split(" "), input);
const scripts = parse(fileOf("argo-cd", "argocd-cm.yaml")).data;
const { healthCheckExprs } = parse(fileOf("flux", "kustomization-shop.yaml")).spec;
const routes = routeResources.HTTPRoute;
const kinds = [ingresses, services, targetGroupBindings, gateways, routes];
const groupOf = ({ apiVersion }) => apiVersion.split("/").slice(0, -1).join();

function luaOf(value): string {
  if (typeof value === "string") return `[==[${value}]==]`;
  if (typeof value !== "object" || value === null) return String(value ?? "nil");
  const entries = Array.isArray(value)
    ? value.map(luaOf)
    : Object.entries(value).map(([key, one]) => `[ ${luaOf(key)} ]=${luaOf(one)}`);
  return `{${entries.join()}}`;
}

/** As Argo CD runs it: with `obj`, and without the string library. */
async function argoHealth(kind, name: string) {
  const script = scripts[`resource.customizations.health.${[groupOf(kind), kind.kind].filter(Boolean).join("_")}`];
  const input = `obj = ${luaOf(await shop().get(kind, name))}; string = nil; print((function() ${script} end)().status)`;
  return runProgram(await installLua(), ["-"], { env: {}, input });
}

/** A policy for each kind that refuses an administrator's dry run, with Flux's result as its message. */
function fluxPolicies() {
  return healthCheckExprs.flatMap(({ kind, apiVersion, inProgress = "false", failed, current }) => {
    const result = `(${inProgress}) ? 'InProgress' : (${failed}) ? 'Failed' : (${current}) ? 'Current' : 'InProgress'`;
    // Flux makes each top-level field a variable.
    const bound = ["metadata", "spec", "status"].reduce(
      (inner, field) => `[object.${field}].map(${field}, ${inner})[0]`,
      result,
    );
    const [metadata, api] = [{ name: kind.toLowerCase() }, "admissionregistration.k8s.io/v1"];
    const resources = [kinds.find((one) => one.kind === kind).plural];
    const spec = {
      matchConstraints: {
        resourceRules: [
          { apiGroups: [groupOf({ apiVersion })], apiVersions: ["*"], resources, operations: ["UPDATE"] },
        ],
      },
      matchConditions: [{ name: "asked", expression: "has(request.dryRun) && request.dryRun" }],
      validations: [{ expression: "false", messageExpression: `'flux=' + ${bound}` }],
    };
    return [
      { apiVersion: api, kind: "ValidatingAdmissionPolicy", metadata, spec },
      {
        apiVersion: api,
        kind: "ValidatingAdmissionPolicyBinding",
        metadata,
        spec: { policyName: metadata.name, validationActions: ["Deny"] },
      },
    ];
  });
}

const fluxHealth = (kind, name: string) =>
  world.kube
    .patch(kind, { namespace: "shop", name }, { metadata: { labels: { asked: "true" } } }, { dryRun: true })
    .catch(({ message }) => /flux=(\w+)/.exec(message)?.[1] ?? message);

const shows = (kind, name: string, ...expected: string[]) =>
  eventually(async () => expect([await argoHealth(kind, name), await fluxHealth(kind, name)]).toEqual(expected));

test("the chart renders the same twice, and nothing differs from it once Ballast runs", async () => {
  const values = parse(fileOf("argo-cd", "application.yaml")).spec.source.helm.valuesObject;
  expect(parse(fileOf("flux", "release.yaml")).spec.values).toEqual(values);
  const named = {
    ...values,
    clusterName: "sandbox",
    extraArgs: { "health-poll-interval": "1s", "drift-interval": "5s" },
  };
  const render = () => helm(["template", "ballast", chart, "--include-crds"], { values: named });
  const manifests = await render();
  expect(await render()).toBe(manifests);
  // The first try fails for the kinds that it defines.
  await eventually(() => kubectl("apply --server-side -f -", manifests));
  await kubectl("-n kube-system rollout status deployment/ballast --timeout=2m");
  const trusted = () => kubectl("get mutatingwebhookconfigurations,validatingwebhookconfigurations -o yaml");
  await eventually(async () =>
    expect((await trusted()).match(/caBundle/g)).toHaveLength((await trusted()).match(/clientConfig/g).length),
  );
  for (const side of ["--server-side", "--server-side=false"])
    expect(await kubectl(`diff ${side} -f -`, manifests)).toBe("");
});

test("new objects are in progress, and then healthy", async () => {
  await world.root.apply(...fluxPolicies());
  await world.namespace({ name: "shop" });
  await kubectl("-n kube-system scale deployment/ballast --replicas=0");
  await kubectl("-n kube-system wait --for=delete pods --all --timeout=5m");
  await shop().app("web");
  await shop().ingress("web");
  const spec = {
    type: "LoadBalancer",
    loadBalancerClass: "service.k8s.aws/nlb",
    selector: { app: "web" },
    ports: [{ port: 8080 }],
  };
  const metadata = { name: "edge", annotations: { [nlb("nlb-target-type")]: "ip" } };
  await shop().apply({ apiVersion: "v1", kind: "Service", metadata, spec });
  const { arn, source } = targetGroup(world);
  await bind(shop(), "own", { targetGroupARN: arn, networking: networking(source, 8080) });
  await shows(ingresses, "web", "Progressing", "InProgress");
  await shows(services, "edge", "Progressing", "InProgress");
  await shows(services, "web", "Healthy", "Current");
  expect(await argoHealth(targetGroupBindings, "own")).toBe("Progressing");

  await kubectl("-n kube-system scale deployment/ballast --replicas=1");
  await shows(ingresses, "web", "Healthy", "Current");
  await shows(services, "edge", "Healthy", "Current");
  await shows(targetGroupBindings, "own", "Healthy", "Current");
});

test.each([
  [ingresses, "web", alb],
  [services, "edge", nlb],
])("an invalid edit fails, a paused one waits, and a mere warning is healthy: %#", async (kind, name, key) => {
  await shop().annotate(kind, name, { [key("scheme")]: "public" });
  await shows(kind, name, "Degraded", "Failed");
  await shop().annotate(kind, name, {
    [key("scheme")]: null,
    [key("healthcheck-port")]: "8080",
    "ballast/paused": "true",
  });
  await shows(kind, name, "Suspended", "InProgress");
  await shop().annotate(kind, name, {
    "ballast/paused": null,
    [key("healthcheck-port")]: null,
    [key("colour")]: "red",
  });
  await eventually(async () =>
    expect((await shop().get(kind, name)).metadata.annotations["ballast/health"]).toBe("Warning"),
  );
  await shows(kind, name, "Healthy", "Current");
});

test("a binding to a Service that does not exist fails", async () => {
  await shop().patch(targetGroupBindings, "own", { spec: { serviceRef: { name: "wbe" } } });
  await shows(targetGroupBindings, "own", "Degraded", "Failed");
  await shop().patch(targetGroupBindings, "own", { spec: { serviceRef: { name: "web" } } });
  await shows(targetGroupBindings, "own", "Healthy", "Current");
});

test("a route's refused edit fails although it stays accepted, and fails no Gateway", async () => {
  const put = ({ metadata: { name }, ...rest }) => shop().apply({ ...rest, metadata: { name } });
  await put(route("site"));
  expect(await argoHealth(routes, "site")).toBe("Progressing");
  await put(manifest("GatewayClass", "ballast", { controllerName: "ballast/gateway" }));
  await put(gateway("ballast"));
  await shows(routes, "site", "Healthy", "Current");
  await put(
    route("site", [rule("/", { filters: [{ type: "RequestMirror", requestMirror: { backendRef: to("web") } }] })]),
  );
  await shows(routes, "site", "Degraded", "Failed");
  await shows(gateways, "edge", "Healthy", "Current");
  await put(route("site"));
  await put(gateway("ballast", ["HTTP:80", "SCTP:99"]));
  await shows(gateways, "edge", "Degraded", "Failed");
  await shows(routes, "site", "Healthy", "Current");
});

test("with no healthy target all four fail, and clear by themselves", async () => {
  const all = [
    [ingresses, "web"],
    [services, "edge"],
    [targetGroupBindings, "own"],
    [routes, "site"],
  ];
  await kubectl("-n shop annotate pods --all sandbox.ballast/healthy=false");
  for (const [kind, name] of all) await shows(kind, name, "Degraded", "Failed");
  await kubectl("-n shop annotate pods --all sandbox.ballast/healthy-");
  for (const [kind, name] of all) await shows(kind, name, "Healthy", "Current");
});
