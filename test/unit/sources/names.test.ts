import { expect, test } from "vitest";
import { nameAfterObject } from "../../../src/balancing/sources/shared/names.ts";
import { backendGroupName } from "../../../src/balancing/stacks/backend-group.ts";
import {
  balancedService,
  desiredOf,
  ingress,
  path,
  service,
  settingsWith,
  translate,
  translateService,
} from "../../support/sources.ts";

const inCluster = (cluster: string) => settingsWith({}, {}, cluster);

test("an Ingress's resources get upstream's names and identities", () => {
  const backend = service("svc-1", {
    metadata: { namespace: "ns-1", uid: "" },
    spec: { ports: [{ name: "http", port: 80, targetPort: 8080, nodePort: 32768 }] },
  });
  const object = ingress("ing-1", { metadata: { namespace: "ns-1" }, paths: [path("/", "svc-1:http")] });
  const desired = desiredOf(translate([object], { services: [backend], settings: inCluster("cluster-dummy") }));
  expect(desired.balancers).toMatchObject([{ name: "k8s-ns1-ing1-b7e914000d", resourceId: "LoadBalancer" }]);
  expect(desired.securityGroup?.name).toBe("k8s-ns1-ing1-bd83176788");
  expect(desired.targetGroups).toMatchObject([
    { name: "k8s-ns1-svc1-9889425938", resourceId: "ns-1/ing-1-svc-1:http" },
  ]);
});

test("long names are cut, and a group is named after itself", () => {
  const nameOf = (annotations: Record<string, string>) => {
    const object = ingress("ing-1", { annotations, metadata: { namespace: "awesome-ns" }, spec: { rules: [] } });
    return desiredOf(translate([object], { settings: inCluster("") })).balancers[0]?.name;
  };
  expect(nameOf({ scheme: "internet-facing" })).toBe("k8s-awesomen-ing1-43b698093c");
  expect(nameOf({ "group.name": "explicit-group" })).toBe("k8s-explicitgroup-5bf9e53c23");
});

test("the name of an ip target group takes in the Service's UID and the pods' port", () => {
  const backend = service("name-1", { metadata: { namespace: "ns-1", uid: "my-uuid" } });
  const object = ingress("name-1", {
    annotations: { "target-type": "ip", "group.name": "g" },
    metadata: { namespace: "ns-1" },
    paths: [path("/", "name-1:http")],
  });
  // Upstream's own example has no stack, which no Ingress can reproduce.
  const nameIn = (cluster: string) =>
    desiredOf(translate([object], { services: [backend], settings: inCluster(cluster) })).targetGroups[0]?.name;
  expect(nameIn("")).toBe(nameAfterObject(backend, ["gns-1name-1my-uuidhttp8080ipHTTPHTTP1"]));
  expect(nameAfterObject(backend, ["ns-1name-1my-uuidhttp8080ipHTTPHTTP1"])).toBe("k8s-ns1-name1-2c37289a00");
});

test("a Service's resources get upstream's names and identities", () => {
  const object = balancedService("nlb-ip-svc-tls", {
    annotations: { type: "nlb-ip" },
    metadata: { namespace: "default", uid: "bdca2bd0-bfc6-449a-88a3-03451f05f18c" },
    spec: { ports: [{ port: 80, targetPort: 80 }] },
  });
  const desired = desiredOf(translateService(object, { settings: inCluster("my-cluster") }));
  expect(desired.balancers[0]?.name).toBe("k8s-default-nlbipsvc-6b0ba8ff70");
  expect(desired.securityGroup?.name).toBe("k8s-default-nlbipsvc-1da4b78715");
  expect(desired.targetGroups).toMatchObject([
    { name: "k8s-default-nlbipsvc-d4818dcd51", resourceId: "default/nlb-ip-svc-tls:80" },
  ]);
});

test("a control port ends the hashed text, and the shared security group is named after the cluster", () => {
  const backend = service("name-1", { metadata: { namespace: "ns-1" } });
  expect(nameAfterObject(backend, ["ns-1name-1my-uuidhttp8080ipHTTPHTTP1", "80"])).toBe("k8s-ns1-name1-7ed91338c9");
  expect(backendGroupName("testCluster")).toBe("k8s-traffic-testCluster-411a1bcdb1");
});

test("an Ingress whose name fits in no label is refused before anything is made, unless it is in a group", () => {
  const named = (length: number, annotations = {}) =>
    translate([ingress("a".repeat(length), { host: "shop.example.com", annotations })]);
  expect([named(63).problems, named(64, { "group.name": "edge" }).problems]).toEqual([[], []]);
  expect(named(64)).toMatchObject({ desired: undefined, problems: [{ remedy: expect.stringContaining("shorter") }] });
});
