// Secrets and ACM with the built program, from the first Warning to a TLS handshake.
import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { connect } from "node:tls";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import certificatesPolicy from "../../charts/ballast/iam/certificates.json" with { type: "json" };
import { startDataPlane } from "../../sandbox/dataplane/index.ts";
import { controllerAccessKeyId } from "../../sandbox/index.ts";
import { addStandIn } from "../../sandbox/stand-in.ts";
import { gateways } from "../../src/api/gateway.ts";
import { configMaps, ingresses } from "../../src/api/resources.ts";
import { issue, tlsData, tlsSecret, tracesOf } from "../support/certificates.ts";
import { policies } from "../support/chart.ts";
import { ballast } from "../support/command.ts";
import { gateway, listener, route } from "../support/gateways.ts";
import { findingOn, pasteAll, remedy } from "../support/remedies/index.ts";
import { eventually, useWorld } from "../support/world.ts";
import { revoke } from "./on-call.ts";

const flags = ["--controllers=load-balancers", "--feature-gates=EnableCertificateManagement=true"];
const world = useWorld({ gatewayApi: true, controller: { flags } });
const both = { Statement: [...policies["load-balancers"].Statement, ...certificatesPolicy.Statement] };
const host = "shop.example.com";

beforeAll(async () => {
  world.aws.iam.setPolicy(controllerAccessKeyId, both);
  world.aws.route53.addZone("example.com");
  await addStandIn(world, "ballast", flags, both);
});

async function withApp(name: string) {
  const space = await world.namespace({ name });
  await space.app("web");
  return space;
}

function ingress(annotations: object, secretName?: string) {
  const backend = { service: { name: "web", port: { number: 80 } } };
  return {
    apiVersion: "networking.k8s.io/v1",
    kind: "Ingress",
    metadata: { name: "web", annotations: { "alb.ingress.kubernetes.io/target-type": "ip", ...annotations } },
    spec: { ingressClassName: "alb", defaultBackend: backend, tls: [{ hosts: [host], secretName }] },
  };
}

const importing = (secretName: string) => ingress({ "ballast/import-certificates": "true" }, secretName);

test("clients get each certificate of a Secret, and its key is printed and stored nowhere", async () => {
  const plane = await startDataPlane(world);
  onTestFinished(() => plane.stop());
  const space = await withApp("imports");
  const authority = await issue([], { subject: "CN=Root", isAuthority: true });
  const keys = await Promise.all([0, 1, 2].map(() => issue([host], { issuer: authority })));
  const expectServed = ({ certificate }) =>
    eventually(async () => {
      const port = await plane.portOf({ hostname: await space.hostname("web"), port: 443 });
      const socket = connect({ host: "127.0.0.1", port, servername: host, ca: authority.certificate });
      await once(socket, "secureConnect");
      const { fingerprint256 } = socket.getPeerX509Certificate();
      socket.destroy();
      expect(fingerprint256).toBe(new X509Certificate(certificate).fingerprint256);
    });

  await space.apply(importing("first"));
  await space.event(ingresses, "web", /Secret imports\/first does not exist/);
  await space.apply(tlsSecret(space.name, "first", tlsData(keys[0])));
  await expectServed(keys[0]);

  const renewal = tlsSecret(space.name, "first", tlsData(keys[1]));
  const printed = [];
  for (const format of [[], ["-o", "json"]])
    printed.push(await ballast(world, ["plan", "-f", "-", ...format], { input: JSON.stringify(renewal) }));
  for (const { stdout } of printed) expect(stdout).toContain("certificate of Secret imports/first");
  await space.apply(renewal);
  await expectServed(keys[1]);

  await space.apply(tlsSecret(space.name, "second", tlsData(keys[2])), importing("second"));
  await expectServed(keys[2]);
  printed.push(await ballast(world, ["explain", "ingress/imports/web"]), await ballast(world, ["doctor"]));
  const stored = await eventually(async () => {
    const all = await world.kube.list(configMaps, { namespace: "kube-system" });
    const own = JSON.stringify(all.filter(({ metadata }) => metadata.name.includes("ballast")));
    expect(own).toContain("certificate of Secret imports/second");
    return own;
  });
  const text =
    stored + JSON.stringify([printed, world.controller.logs, await world.events(), await space.list(ingresses)]);
  expect(keys.flatMap(tracesOf).filter((trace) => text.includes(trace))).toEqual([]);

  await space.delete(ingresses, "web");
  await space.gone(ingresses, "web");
  expect(world.aws.acm.certificates.size).toBe(0);
});

remedy("IAM001", "allow certificates, once an object asks for one", async () => {
  const role = world.aws.iam.addRole({ name: "ballast", policy: policies["load-balancers"] });
  const printed = findingOn(world, "ballast", "--check=permissions");
  expect(await printed("IAM001")).toBeUndefined();
  const space = await withApp("requests");
  await space.apply(ingress({ "alb.ingress.kubernetes.io/create-acm-cert": "true" }));
  return {
    printed,
    says: /acm:RequestCertificate.*route53:ListHostedZones.*iam\/certificates.json.* allow these actions/,
    follow: pasteAll(world),
    works() {
      expect(role.policy.flatMap(({ Action }) => Action)).not.toContain("acm:ImportCertificate");
      expect([...world.aws.elb.listeners.values()].map(({ port }) => port)).toEqual([443]);
    },
  };
});

remedy("RBAC001", "grant the Secret of a Gateway's listener", async () => {
  await revoke(world, "clusterrole/ballast-load-balancers", "secrets");
  const space = await withApp("shop");
  const issued = await issue([host]);
  const { apiVersion } = gateways;
  const named = ({ metadata: { uid: _, ...metadata }, ...object }) => ({ ...object, metadata });
  await world.kube.apply({
    apiVersion,
    kind: "GatewayClass",
    metadata: { name: "ballast" },
    spec: { controllerName: "ballast/gateway" },
  });
  await space.apply(
    tlsSecret("shop", "tls", tlsData(issued)),
    named(gateway("ballast", [listener("HTTPS:8443", { tls: { certificateRefs: [{ name: "tls" }] } })])),
    named(route("site")),
  );
  await space.event(gateways, "edge", /"names":\["tls"\]\} to the chart value rbac.secrets/);
  world.aws.iam.addRole({ name: "ballast", policy: both });
  expect((await ballast(world, ["doctor", "--check=permissions"])).stdout).toMatch(/^ok +IAM permissions/m);
  return {
    printed: findingOn(world, "kube-system/ballast", "--check=rbac"),
    says: /rbac\.secrets\. .* grant just what it lacks/,
    follow: pasteAll(world),
    works() {
      const served = [...world.aws.elb.listeners.values()].find(({ port }) => port === 8443)?.defaultCertificate;
      expect(world.aws.acm.certificates.get(served)?.imported.certificate).toBe(issued.certificate);
    },
  };
});
