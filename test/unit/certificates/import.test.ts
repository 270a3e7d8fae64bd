import { inspect } from "node:util";
import { expect, test } from "vitest";
import { previewStack } from "../../../src/balancing/stacks/decide/preview.ts";
import { describeChange } from "../../../src/changes/change.ts";
import { issue, tlsData, tracesOf } from "../../support/certificates.ts";
import { type Certificates, host, imports, stack, startCertificates, tls } from "./rig.ts";

const [serverAuth, codeSigning] = ["1.3.6.1.5.5.7.3.1", "1.3.6.1.5.5.7.3.3"];

async function serving(options = {}) {
  const s = await startCertificates();
  const issued = await s.store(options);
  s.site(imports, tls());
  await s.settle();
  return { s, issued, arn: s.served().arn };
}

const rounds = async (s: Certificates, count = 2) => {
  for (let round = 0; round < count; round++) await s.round();
};

test("a Secret is imported, renewed under its ARN, left alone after a restart, and deleted with its Ingress", async () => {
  const { s, issued, arn } = await serving();
  expect([s.servedPem(), s.answer("site", { port: 443 }), s.answer()]).toEqual([
    issued.certificate,
    "site-web:80",
    "site-web:80",
  ]);
  expect(s.served().tags).toEqual({
    "elbv2.k8s.aws/cluster": "demo",
    "ingress.k8s.aws/stack": "shop/site",
    "ingress.k8s.aws/resource": "secret/shop/site-tls",
  });
  const renewed = await s.store();
  expect(await s.writesDuring(s.settle)).toEqual(["ImportCertificate"]);
  expect([s.served().arn, s.servedPem()]).toEqual([arn, renewed.certificate]);
  s.loseState();
  s.restart();
  expect(await s.writesDuring(() => rounds(s))).toEqual([]);
  s.remove();
  await s.settle();
  expect([s.inAcm(), s.objectOf("Ingress", "site"), s.failures()]).toEqual([[], undefined, []]);
});

test("a plan shows the import and the listener that takes it, and is what is then written", async () => {
  const s = await startCertificates();
  await s.store();
  s.site(imports, tls());
  const { steps } = await previewStack(await s.process().plan(stack));
  expect(steps.map(describeChange).join("\n")).toMatch(
    /create certificate of Secret shop\/site-tls \(names: \+ site.example.com; .*create listener HTTPS:443/s,
  );
  expect(await s.writesDuring(s.settle)).toEqual(
    steps.map(({ write }) => write.operation).filter((operation) => !operation.endsWith("Binding")),
  );
});

test.each([
  ["another type of key", {}, { keyType: "P-384" }],
  ["fewer key usages", { usages: [serverAuth, codeSigning] }, { usages: [serverAuth] }],
])("a renewal with %s gets a new ARN, and the listener always has a certificate", async (_, before, after) => {
  const { s, arn } = await serving(before);
  s.aws.onCall(() => expect(s.served()).toBeDefined());
  const renewed = await s.store(after);
  await s.settle();
  expect([s.servedPem(), s.inAcm().length, s.failures()]).toEqual([renewed.certificate, 1, []]);
  expect(s.served().arn).not.toBe(arn);
});

test("a bad renewal, a deleted Secret and a new name with no Secret all keep the live certificate", async () => {
  const { s, issued } = await serving();
  const slips = [
    async () => s.putSecret({ ...tlsData(issued), "tls.crt": (await issue([host])).certificate }),
    () => s.store({ from: -9, until: -1 }),
    () => s.cluster.remove("Secret", { namespace: "shop", name: "site-tls" }),
    () => s.site(imports, tls("next-tls")),
  ];
  for (const slip of slips) {
    await slip();
    s.restart();
    expect(await s.writesDuring(() => rounds(s))).toEqual([]);
    expect(s.failures().map(({ code }) => code)).toEqual(["CertificateNotImported"]);
  }
  const next = await s.store({}, "next-tls");
  await s.settle();
  expect([s.servedPem(), s.inAcm().length]).toEqual([next.certificate, 1]);
});

test("an edit that sends clients to HTTPS waits for the Secret, and for the right to import it", async () => {
  const s = await startCertificates();
  s.site();
  await s.settle();
  s.allow("load-balancers");
  s.site({ ...imports, "ssl-redirect": "443" }, tls());
  await rounds(s);
  expect(s.answer()).toBe("site-web:80");
  await s.store();
  await rounds(s);
  expect([s.answer(), s.failures()[0].remedy]).toEqual([
    "site-web:80",
    expect.stringContaining("iam/certificates.json"),
  ]);
  s.allow("load-balancers", "certificates");
  await s.settle();
  expect([s.answer(), s.answer("site", { port: 443 })]).toEqual(["HTTP_301", "site-web:80"]);
});

test("in a group, a bad Secret holds up no neighbour, and an invalid member's certificate is still renewed", async () => {
  const s = await startCertificates();
  const group = { ...imports, "group.name": "shared" };
  await s.store();
  s.site(group, tls());
  s.site(group, { name: "blog", ...tls("blog-tls", ["blog.example.com"]) });
  await rounds(s);
  expect([s.answer("site", { port: 443 }), s.answer("blog")]).toEqual(["site-web:80", "blog-web:80"]);
  s.site({ ...group, "target-type": "nonsense" }, tls());
  const renewed = await s.store();
  await rounds(s);
  expect(s.servedPem()).toBe(renewed.certificate);
  s.remove();
  await s.store({}, "blog-tls", ["blog.example.com"]);
  await s.settle();
  expect(s.inAcm().map(({ domains }) => domains)).toEqual([["blog.example.com"]]);
});

test("while a Secret is missing, only the certificates that may serve its hosts stay attached", async () => {
  const s = await startCertificates();
  const group = { "group.name": "shared" };
  const [own, old, next] = [host, "blog.example.com", "blog.example.com"].map(
    (name) => s.aws.acm.addCertificate({ domains: [name] }).arn,
  );
  const attached = () => new Set([s.listener().defaultCertificate, ...s.listener().certificates]);
  s.site({ ...group, "certificate-arn": own });
  s.site({ ...group, "certificate-arn": old }, { name: "blog" });
  await s.settle();
  s.site({ ...group, ...imports }, tls());
  s.site({ ...group, "certificate-arn": next }, { name: "blog" });
  const fault = s.aws.faults.inject({ operation: "DescribeCertificate", effect: "deny" });
  await rounds(s);
  expect(attached()).toEqual(new Set([own, old, next]));
  fault.remove();
  await rounds(s);
  expect(attached()).toEqual(new Set([own, next]));
});

test("discovery hands an imported certificate to no other object, even straight after a restart", async () => {
  const { s, arn } = await serving();
  s.site({ "listen-ports": '[{"HTTPS": 443}]' }, { name: "a-thief", host });
  s.restart();
  await rounds(s);
  expect(s.failures().map(({ code }) => code)).toEqual(["CertificateNotFound"]);
  const own = s.aws.acm.addCertificate({ domains: [host], type: "IMPORTED" });
  await s.settle();
  const defaults = [...s.aws.elb.listeners.values()].flatMap(({ defaultCertificate }) => defaultCertificate ?? []);
  expect(defaults).toEqual([arn, own.arn]);
});

test("an installation that imports nothing asks ACM only for its listing", async () => {
  const s = await startCertificates();
  s.aws.acm.addCertificate({ domains: [host], type: "IMPORTED" });
  s.site({ "listen-ports": '[{"HTTPS": 443}]' }, tls());
  await s.settle();
  s.loseState();
  s.restart();
  await s.settle();
  s.remove();
  await s.settle();
  const calls = s.aws.calls.filter(({ service }) => ["acm", "route53"].includes(service));
  expect(new Set(calls.map(({ operation }) => operation))).toEqual(new Set(["ListCertificates"]));
});

test("a lost reply to an import makes no second certificate", async () => {
  const s = await startCertificates();
  s.aws.faults.inject({ operation: "ImportCertificate", effect: "lost-reply", times: 1 });
  await s.store();
  s.site(imports, tls());
  expect((await s.writesDuring(s.settle)).filter((one) => one === "ImportCertificate")).toHaveLength(1);
  expect([s.inAcm().length, s.answer("site", { port: 443 })]).toEqual([1, "site-web:80"]);
});

test("a new certificate that ELB and ACM do not show yet is no problem, and is not imported again", async () => {
  const s = await startCertificates();
  const match = (input) => input.Port === 443;
  s.aws.faults.inject({ operation: "CreateListener", match, effect: { error: "CertificateNotFound" }, times: 1 });
  s.aws.faults.inject({ operation: "GetCertificate", effect: { error: "ResourceNotFoundException" }, times: 1 });
  await s.store();
  s.site(imports, tls());
  for (let count = 0; count < 3; count++) {
    s.process().reader.setLive(stack, undefined);
    await s.process().reader.records.ready();
    expect((await s.process().reconcile(stack)).problems).toEqual([]);
  }
  expect(s.aws.calls.flatMap(({ error }) => error ?? []).slice(-2)).toEqual([
    "CertificateNotFound",
    "ResourceNotFoundException",
  ]);
  expect(s.inAcm()).toEqual([s.served()]);
});

test("an import that was tried without the policy leaves no trace once it is given up", async () => {
  const s = await startCertificates();
  s.aws.acm.addCertificate({ domains: ["other.example.com"], type: "IMPORTED" });
  s.allow("load-balancers");
  await s.store();
  s.site(imports, tls());
  await rounds(s);
  expect(s.failures().map(({ remedy }) => remedy)).toEqual([expect.stringContaining("acm:ListTagsForCertificate")]);
  s.site();
  await s.settle();
  expect(s.failures()).toEqual([]);
});

test("while ACM cannot be read, edits go on, the listener stays, and a deletion waits", async () => {
  const { s, arn } = await serving();
  s.allow("load-balancers");
  s.restart();
  s.site({ ...imports, "healthcheck-path": "/up" }, tls());
  expect(await s.writesDuring(() => rounds(s))).toEqual(["ModifyTargetGroup"]);
  expect(s.served().arn).toBe(arn);
  s.remove();
  await rounds(s, 3);
  expect([s.balancers(), s.objectOf("Ingress", "site")?.kind]).toEqual([[], "Ingress"]);
  s.allow("load-balancers", "certificates");
  await s.settle();
  expect([s.inAcm(), s.objectOf("Ingress", "site")]).toEqual([[], undefined]);
});

test("no key reaches a log, an Event, a problem, a plan, the journal or stored state", async () => {
  const s = await startCertificates();
  const [seen, keys] = [[], []];
  async function look(issued) {
    keys.push(issued);
    const plan = await s.process().plan(stack);
    seen.push(await previewStack(plan), plan.snapshot.translation, await s.process().reconcile(stack));
    await s.round();
    seen.push(s.failures(), s.cluster.all("ConfigMap"), s.cluster.all("Ingress"));
  }
  s.site(imports, tls());
  await look(await s.store());
  await look(await s.store());
  const [swapped, cut] = [await issue([host]), await issue([host])];
  s.putSecret({ "tls.crt": swapped.key, "tls.key": swapped.certificate });
  await look(swapped);
  s.putSecret({ ...tlsData(cut), "tls.key": cut.key.slice(0, 150) });
  await look(cut);
  for (const effect of ["deny", { error: "ValidationException" }]) {
    s.aws.faults.inject({ operation: "ImportCertificate", effect, times: 2 });
    await look(await s.store());
  }
  const { logs, events, journal } = s.process();
  const all = [seen, logs.lines, events, journal];
  const text = JSON.stringify(all) + inspect(all, { depth: 30, maxArrayLength: null, maxStringLength: null });
  expect(text).toMatch(/could not update certificate of Secret shop\/site-tls/);
  expect(keys.flatMap(tracesOf).filter((trace) => text.includes(trace))).toEqual([]);
  expect(tracesOf(keys[0]).filter((trace) => keys[0].key.includes(trace))).toHaveLength(3);
});
