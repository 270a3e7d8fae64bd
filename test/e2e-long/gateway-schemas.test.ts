import { beforeAll, expect, test } from "vitest";
import { gatewayApiKinds, installGatewayApi } from "../../sandbox/gateway-api.ts";
import { connect, type KubeClient } from "../../src/kube/client.ts";
import { useControlPlane } from "../support/cluster.ts";
import { gateway, grant, route, rule, to } from "../support/gateways.ts";

const cluster = useControlPlane();
let kube: KubeClient;
beforeAll(async () => {
  kube = await connect({ kubeconfig: cluster.kubeconfig, env: {} });
  await installGatewayApi(kube);
  return () => kube.close();
});

function create(object) {
  const resource = gatewayApiKinds.find(({ kind }) => kind === object.kind);
  const metadata = { namespace: "default", name: object.metadata.name };
  return kube.create(resource, { ...object, apiVersion: resource.apiVersion, metadata }, { dryRun: true });
}

test("the sandbox's CRDs take well-formed objects, with the fields that they do not describe", async () => {
  const site = route("site", [rule("/", { timeouts: { request: "1s" } })], { hostnames: ["*.example.com"] });
  for (const object of [gateway("alb"), grant("data", "HTTPRoute", "Service"), site])
    expect((await create(object)).spec).toEqual(object.spec);
});

test.each([
  ["spec.listeners[0].port", gateway("alb", ["HTTP:70000"])],
  ["Duplicate value", gateway("alb", ["HTTP:80", "HTTP:81"])],
  ["spec.hostnames", route("site", [rule()], { hostnames: "example.com" })],
  ["spec.hostnames[0]", route("site", [rule()], { hostnames: ["Example.com:80"] })],
  ["headers[0].value", route("site", [rule({ headers: [{ name: "canary", value: true }] })])],
  ["backendRefs[0].port", route("site", [rule("/", { backendRefs: [to("web", { port: "http" })] })])],
  ["backendRefs[0].weight", route("site", [rule("/", { backendRefs: [to("web", { weight: -1 })] })])],
])("they refuse a mistyped object, naming %s", (field, object) => expect(create(object)).rejects.toThrow(field));
