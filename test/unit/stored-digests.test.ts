// Stored records and AWS names hold these digests and keys. One that changes makes existing drift look like an edit, or
// loses a member's rules or a workload's back-off. The values are what release 6039a59 computes: never update one.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { desiredSecretDigests, routeNamer } from "../../src/balancing/diff/actions.ts";
import { managedKeysOf } from "../../src/balancing/diff/managed-keys.ts";
import { freeName } from "../../src/balancing/diff/names.ts";
import { matchKey } from "../../src/balancing/model/routing.ts";
import { stackKey } from "../../src/balancing/model/stack-id.ts";
import { inputsOf, modelDigest } from "../../src/balancing/stacks/decide/cause.ts";
import { stackFormat } from "../../src/balancing/stacks/record-store.ts";
import { ruleKey as nodeRuleKey } from "../../src/balancing/targets/decide/rules.ts";
import { digestOf } from "../../src/common/digest.ts";
import { StateStore } from "../../src/kube/state.ts";
import { trimPod } from "../../src/scaling/fit/index.ts";
import { revisionOf } from "../../src/scaling/groups/decide/observed-template.ts";
import { revisionOf as revisionInZones } from "../../src/scaling/launches/decide/input.ts";
import { workloadKey } from "../../src/scaling/launches/decide/workload-key.ts";
import { templateTag } from "../support/groups.ts";
import { hostKey, mounting, pod, required, spreadOver, termFor, zoneKey } from "../support/manifests.ts";
import { balancedService, desiredOf, ingress, path, translate, translateService } from "../support/sources.ts";
import { startRig } from "./node-groups/rig.ts";
import { oidc } from "./sources/ingress-cases.ts";

const released = JSON.parse(readFileSync(new URL("../fixtures/6039a59/digests.json", import.meta.url), "utf8"));
const noOverrides = { downtime: false, keepForeignListeners: false, liftProtection: false };

function ingressWith(annotations) {
  const to = "actions.web" in annotations ? "web:use-annotation" : "web:80";
  const type = "use-regex-path-match" in annotations ? "ImplementationSpecific" : "Prefix";
  return ingress("store", { annotations, paths: [path("/a", to, type)] });
}

/** The digests of the model and of its managed keys. */
function digestsOf(translation) {
  const desired = desiredOf(translation);
  return `${modelDigest(desired, noOverrides)} ${digestOf(managedKeysOf(desired))}`;
}

/** Adds the digest of each member's settings and rules. The release stored those of Ingresses only. */
function withRecords(translation) {
  const records = Object.entries(translation.lastGood).map(([key, { claims, rules }]) => [key, claims, rules]);
  return `${digestsOf(translation)} ${digestOf(records)}`;
}

test("the model and records of an Ingress, with each annotation", () => {
  const now = released.ingresses.map(([annotations]) => [
    annotations,
    withRecords(translate([ingressWith(annotations)])),
  ]);
  expect(now).toEqual(released.ingresses);
});

test("the model of a Service, with each annotation", () => {
  const now = released.services.map(([given]) => [given, digestsOf(translateService(balancedService("mqtt", given)))]);
  expect(now).toEqual(released.services);
});

test("the digest of each field of an object, by the field's stored name", () => {
  const spec = { tls: [{ hosts: ["a.example.com"] }], defaultBackend: path("/", "api:http").backend };
  const store = ingress("store", { annotations: { scheme: "internal", "ballast/paused": "true" }, spec });
  const { consulted } = translate([ingress("store", { spec: { ingressClassName: "edge" } })], {
    params: { edge: { scheme: "internal", group: { name: "edge" }, tags: [{ key: "a", value: "b" }] } },
  });
  const mqtt = balancedService("mqtt", {
    annotations: { scheme: "internal" },
    spec: { externalTrafficPolicy: "Local", healthCheckNodePort: 31000, loadBalancerSourceRanges: ["10.0.0.0/8"] },
  });
  expect(inputsOf([store, mqtt, ...consulted])).toEqual(released.inputs);
});

test("the keys of listener rules, OIDC secrets and node rules", () => {
  const conditions = [
    { field: "path-pattern", values: ["/b", "/a"], regex: false },
    { field: "host-header", values: ["^a$"], regex: true },
    { field: "http-header", name: "X-Team", values: ["a"], regex: false },
    { field: "http-request-method", values: ["GET"] },
    { field: "source-ip", values: ["10.0.0.0/8"] },
    { field: "query-string", values: [{ key: "a", value: "b" }, { value: "c" }] },
  ];
  const routeOf = routeNamer(443);
  expect({
    matches: conditions.map((condition) => matchKey([condition])),
    routes: [routeOf(conditions), routeOf(conditions.toReversed())],
    secrets: desiredSecretDigests(desiredOf(translate([ingressWith(oidc("idp"))]))),
    nodeRule: nodeRuleKey({ group: "sg-1", protocol: "tcp", source: "sg-2", fromPort: 80, toPort: 90 }),
  }).toEqual(released.keys);
});

test("the names of a stack's ConfigMap and of a replacement", async () => {
  const created = [];
  const create = async (_resource, object) => created[created.push(object) - 1];
  const kube = { get: async () => undefined, create };
  const store = new StateStore({ kube, namespace: "kube-system", owner: "the-lease" }, stackFormat);
  await store.write(stackKey({ source: "ingress", name: "shop/store" }), {});
  await store.write(stackKey({ source: "service", name: "shop/mqtt" }), {});
  const usual = "k8s-shop-store-0123456789";
  expect({
    records: created.map(({ metadata, data }) => [metadata.name, metadata.labels, data.key]),
    replacement: freeName([{ name: usual }], usual),
  }).toEqual(released.names);
});

test("the key of a workload, with each thing that a pod can require", () => {
  const terms = [{ matchExpressions: [{ key: zoneKey, operator: "In", values: ["a"] }] }];
  const byName = [{ matchFields: [{ key: "metadata.name", operator: "In", values: ["one"] }] }];
  const specs = [
    { nodeSelector: { pool: "web" } },
    { tolerations: [{ key: "a", operator: "Equal", value: "b", effect: "NoExecute", tolerationSeconds: 5 }] },
    required("nodeAffinity", { nodeSelectorTerms: [...terms, ...byName] }),
    required("podAffinity", [termFor("db", zoneKey)]),
    required("podAntiAffinity", [termFor("web", hostKey)]),
    spreadOver("web", zoneKey),
    mounting("data"),
    { volumes: [{ name: "disk", awsElasticBlockStore: { volumeID: "vol-1" } }] },
    { containers: [{ name: "main", ports: [{ containerPort: 80, hostPort: 80, hostIP: "10.0.0.1" }] }] },
  ];
  const pods = [
    pod("web", { owner: "ReplicaSet/web-5d4f8c7b9", requests: { memory: "1Gi", "nvidia.com/gpu": "1" } }),
    pod("report", { owner: "Job/report-1" }),
    ...specs.map((spec) => pod("db", { owner: "StatefulSet/db", spec })),
  ];
  expect(pods.map((each) => workloadKey(trimPod(each)))).toEqual(released.workloads);
});

test("the revision of a node group", async () => {
  const rig = await startRig();
  const declared = { "label/pool": "web", "taint/dedicated": "batch:NoSchedule", "resources/example.com/dongle": "2" };
  rig.add("main", { tags: Object.fromEntries(Object.entries(declared).map(([key, is]) => [templateTag + key, is])) });
  const templates = new Map([["main", await rig.templates()]]);
  expect([revisionOf(await rig.group()), revisionInZones({ templates }, "main")]).toEqual(released.revisions);
});
