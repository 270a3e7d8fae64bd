import { expect, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { issue, tlsData, tlsSecret } from "../../support/certificates.ts";
import { gateway, grant, listener, manifest, route } from "../../support/gateways.ts";
import { codeBlocksOf } from "../../support/markdown.ts";
import { remedy } from "../../support/remedies/index.ts";
import { gatewayClass, startCluster, summary } from "../gateway-status/cluster.ts";
import { issuing, statementsOf } from "./rig.ts";

const examples = codeBlocksOf("docs/load-balancing/certificates.md").map(({ code }) => code);
const example = (text: string) =>
  parseAllDocuments(examples.find((code) => code.includes(text)))
    .map((one) => one.toJS())
    .filter(({ kind }) => kind !== "Issuer");

const secure = (name: string, tls: object, port = 443) => listener(`HTTPS:${port}:${name}.example.com`, { name, tls });
const fromSecret = (name: string, more = {}) => secure(name, { certificateRefs: [{ name, ...more }] });
const requesting = { options: { "ballast/create-acm-cert": "true" } };

async function start(options = {}) {
  const c = await startCluster(options);
  c.aws.iam.setPolicy("ballast", { Statement: ["load-balancers", "certificates"].flatMap(statementsOf) });
  c.aws.timings.certificateValidationMs = 0;
  c.aws.route53.addZone("example.com");
  c.applyManifest(gatewayClass("ballast", "ballast/gateway"));
  return {
    ...c,
    async store(name: string, namespace = "shop", host = `${name}.example.com`) {
      c.cluster.put(tlsSecret(namespace, name, tlsData(await issue([host]))));
    },
    /** The names of the certificates on a port, sorted. */
    served(port = 443) {
      const found = [...c.aws.elb.listeners.values()].find((one) => one.port === port);
      const arns = new Set(found && [found.defaultCertificate, ...found.certificates]);
      return [...arns].flatMap((arn) => c.aws.acm.certificates.get(arn).domains).sort();
    },
    programmed: () =>
      Object.fromEntries(
        c.get("Gateway", "edge").status.listeners.map((one) => [one.name, summary(one.conditions).Programmed]),
      ),
  };
}

test.each(["kind: Ingress", "kind: Gateway\n"])("the guide's example with %j serves HTTP, then HTTPS", async (kind) => {
  const c = await start();
  await c.apply(...example(kind));
  expect([...c.aws.elb.listeners.values()].map(({ port }) => port)).toEqual([80]);
  await c.store("shop-tls", "shop", "shop.example.com");
  await c.settle();
  expect(c.served()).toEqual(["shop.example.com"]);
  const [{ arn: loadBalancer }] = c.aws.elb.loadBalancers.values();
  expect(c.aws.elb.route({ loadBalancer, port: 443, host: "shop.example.com" }).targetGroups).toHaveLength(1);
});

test("a Secret that is bad, or that ACM refuses, fails only its listener", async () => {
  const c = await start();
  for (const name of ["good", "refused"]) await c.store(name);
  c.cluster.put(tlsSecret("shop", "bad", { "tls.crt": "x", "tls.key": "y" }));
  const match = (input) => JSON.stringify(input.Tags).includes("refused");
  const fault = c.aws.faults.inject({
    operation: "ImportCertificate",
    match,
    effect: { error: "LimitExceededException" },
  });
  await c.apply(
    gateway(
      "ballast",
      ["refused", "bad", "good"].map((name) => fromSecret(name)),
    ),
    route("site"),
  );
  expect(c.served()).toEqual(["good.example.com"]);
  expect(c.programmed()).toEqual({ refused: "False Pending", bad: "False Invalid", good: "True" });
  fault.remove();
  await c.store("bad");
  await c.settle();
  expect([c.served().length, c.programmed()]).toEqual([3, { refused: "True", bad: "True", good: "True" }]);
  c.deleteObject("Gateway", "edge");
  await c.settle();
  expect([c.aws.acm.certificates.size, c.get("Gateway", "edge")]).toEqual([0, undefined]);
});

test("a grant that is taken back removes the certificate, even beside a listener that waits for its Secret", async () => {
  const c = await start();
  await c.store("own");
  await c.store("lent", "vault");
  const waiting = listener("HTTPS:443", { name: "any", tls: { certificateRefs: [{ name: "later" }] } });
  const listeners = [fromSecret("lent", { namespace: "vault" }), fromSecret("own"), waiting];
  await c.apply(grant("vault", "Gateway", "Secret"), gateway("ballast", listeners), route("site"));
  expect(c.served()).toEqual(["lent.example.com", "own.example.com"]);
  c.deleteObject("ReferenceGrant", "grant", "vault");
  await c.settle();
  expect([c.served(), c.aws.acm.certificates.size]).toEqual([["own.example.com"], 1]);
});

test("a listener that never had its grant does not cost a neighbour the certificate that it is replacing", async () => {
  const c = await start();
  await c.store("own");
  const stranger = fromSecret("lent", { namespace: "vault" });
  await c.apply(gateway("ballast", [stranger, fromSecret("own")]), route("site"));
  await c.apply(gateway("ballast", [stranger, secure("own", { certificateRefs: [{ name: "later" }] })]));
  expect(c.served()).toEqual(["own.example.com"]);
});

test("the Gateway's own certificate is the default ahead of a ListenerSet's, also while its Secret is missing", async () => {
  const c = await start();
  const { arn } = c.aws.acm.addCertificate({ domains: ["own.example.com"] });
  await c.store("tenant");
  const edge = (own: object) => gateway("ballast", [own], { allowedListeners: { namespaces: { from: "Same" } } });
  const set = manifest("ListenerSet", "more", { parentRef: { name: "edge" }, listeners: [fromSecret("tenant")] });
  for (const own of [listener("HTTPS:443:own.example.com"), fromSecret("own")]) {
    await c.apply(edge(own), set, route("site"));
    const [{ defaultCertificate }] = c.aws.elb.listeners.values();
    expect([defaultCertificate, c.served()]).toEqual([arn, ["own.example.com", "tenant.example.com"]]);
  }
});

test("a listener with a wildcard keeps its old certificates while its Secret is missing", async () => {
  const c = await start();
  c.aws.acm.addCertificate({ domains: ["a.b.example.com"] });
  await c.store("own", "shop", "own.example.org");
  const own = listener("HTTPS:443:own.example.org", { name: "own", tls: { certificateRefs: [{ name: "own" }] } });
  const site = route("site", undefined, { hostnames: ["a.b.example.com"] });
  for (const tls of [undefined, { certificateRefs: [{ name: "later" }] }]) {
    await c.apply(gateway("ballast", [own, listener("HTTPS:443:*.example.com", { tls })]), site);
    expect(c.served()).toEqual(["a.b.example.com", "own.example.org"]);
  }
});

test("while grants cannot be read, what was imported stays, and the Gateway takes edits", async () => {
  const c = await start();
  for (const name of ["lent", "more"]) await c.store(name, "vault");
  await c.store("own");
  const lent = fromSecret("lent", { namespace: "vault" });
  await c.apply(grant("vault", "Gateway", "Secret"), gateway("ballast", [lent]), route("site"));
  c.caches().grants.setState("not-served");
  c.cluster.remove("ReferenceGrant", { namespace: "vault", name: "grant" });
  await c.apply(gateway("ballast", [lent, fromSecret("more", { namespace: "vault" }), fromSecret("own")]));
  expect(c.served()).toEqual(["lent.example.com", "own.example.com"]);
});

test("the guide's listener gets a certificate of ACM's, and is not programmed until then", async () => {
  const c = await start(issuing);
  c.aws.timings.certificateValidationMs = 3_600_000;
  await c.store("own");
  const [asking] = parse(examples.find((code) => code.includes("ballast/create-acm-cert")));
  await c.apply(gateway("ballast", [asking, fromSecret("own")]), route("site"));
  expect([c.served(), c.programmed()]).toEqual([["own.example.com"], { https: "False Pending", own: "True" }]);
  c.aws.timings.certificateValidationMs = 0;
  await c.settle();
  expect([c.served(), c.programmed().https]).toEqual([["*.example.com", "own.example.com"], "True"]);
  await c.apply(gateway("ballast", [fromSecret("own")]));
  expect([c.aws.acm.certificates.size, [...c.aws.route53.zones.values()][0].records]).toEqual([1, []]);
});

async function listenerCase(first: object, options: object, says: RegExp) {
  const c = await start(options);
  await c.apply(gateway("ballast", ["HTTP:80", first]), route("site"));
  return {
    printed: c.printed,
    says,
    follow() {
      c.restart(issuing);
      return c.apply(gateway("ballast", ["HTTP:80", secure("site", requesting)]));
    },
    works: () => expect(c.served()).toEqual(["site.example.com"]),
  };
}

remedy("CertificateNotFound", "turn certificate management on for a listener", () =>
  listenerCase(secure("site", requesting), {}, /--feature-gates=EnableCertificateManagement=true/),
);
remedy("CertificateNotFound", "give a listener the hostname to request a certificate for", () =>
  listenerCase(listener("HTTPS:443", { tls: requesting }), issuing, /no hostname\. Give it the hostname/),
);
remedy("IneffectiveField", "correct a listener's option", () =>
  listenerCase(
    secure("site", { options: { "ballast/create-cert": "true" } }),
    issuing,
    /Write ballast\/create-acm-cert or/,
  ),
);
