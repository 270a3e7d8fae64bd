import { expect, test } from "vitest";
import { validationRecord } from "../../../sandbox/aws/acm/lifecycle.ts";
import { type Certificates, host, issuing, requests, startCertificates, statementsOf } from "./rig.ts";

const authority = "arn:aws:acm-pca:us-west-2:111122223333:certificate-authority/12345678-1234-1234-1234-123456789012";
const withHosts = (...hosts: string[]) => ({ spec: { tls: [{ hosts }] } });

async function start() {
  const s = await startCertificates();
  s.restart({}, "demo", issuing);
  const zone = s.aws.route53.addZone("example.com");
  const recorded = (one = zone) => one.records.map(({ name }) => name.replace(/^_\w+\./, "")).sort();
  return { s, zone, recorded };
}

const rounds = async (s: Certificates, count = 3) => {
  for (let round = 0; round < count; round++) await s.round();
};

test("a certificate is requested under upstream's ID, validated in the longest public zone, and deleted with its records", async () => {
  const { s, recorded } = await start();
  const [inner, hidden] = [s.aws.route53.addZone("eu.example.com"), s.aws.route53.addZone(host, { isPrivate: true })];
  const lookalike = s.aws.route53.addZone("te.example.com");
  s.site(requests, withHosts("*.eu.example.com", "eu.example.com"));
  await s.settle();
  expect(s.served()).toMatchObject({ status: "ISSUED", domains: ["*.eu.example.com", "eu.example.com", host] });
  expect(s.served().tags["ingress.k8s.aws/resource"]).toBe("amazon_issued/wildcard.eu.example.com-9fd13118");
  expect([recorded(), recorded(inner), recorded(hidden), recorded(lookalike)]).toEqual([
    [`${host}.`],
    ["eu.example.com."],
    [],
    [],
  ]);
  s.loseState();
  s.restart({}, "demo", issuing);
  expect(await s.writesDuring(() => rounds(s))).toEqual([]);
  s.remove();
  await s.settle();
  expect([s.inAcm(), recorded(), recorded(inner), s.objectOf("Ingress", "site")]).toEqual([[], [], [], undefined]);
});

test("new hosts keep the old certificate until theirs is issued, and the record that both need", async () => {
  const { s, recorded } = await start();
  s.site(requests, withHosts("old.example.com"));
  await s.settle();
  const old = s.served().arn;
  s.aws.timings.certificateValidationMs = 3_600_000;
  s.site({ ...requests, "healthcheck-path": "/up" }, withHosts("new.example.com"));
  expect(await s.writesDuring(() => rounds(s))).toEqual([
    "RequestCertificate",
    "ModifyTargetGroup",
    "ChangeResourceRecordSets",
  ]);
  expect([s.served().arn, s.failures()]).toEqual([old, []]);
  s.aws.timings.certificateValidationMs = 0;
  await s.settle();
  expect([s.inAcm(), recorded()]).toEqual([[s.served()], ["new.example.com.", `${host}.`]]);
});

test("a record stays while another certificate needs it, and goes with the last", async () => {
  const { s, recorded } = await start();
  for (const name of ["site", "twin"]) s.site(requests, { name, host });
  await s.settle();
  s.remove("twin");
  await s.settle();
  expect([s.inAcm().length, recorded()]).toEqual([1, [`${host}.`]]);
  s.site(requests, { name: "twin", host });
  await s.settle();
  s.aws.timings.certificateReleaseMs = 3_600_000;
  for (const name of ["site", "twin"]) s.remove(name);
  await rounds(s);
  s.aws.timings.certificateReleaseMs = 0;
  await s.settle();
  expect([s.inAcm(), recorded()]).toEqual([[], []]);

  s.site(requests);
  await s.settle();
  const foreign = s.aws.acm.addCertificate({ domains: [`*.${host}`] });
  s.remove();
  await s.settle();
  expect([s.inAcm(), recorded()]).toEqual([[foreign], [`${host}.`]]);
});

test("HTTP keeps serving until the certificate that replaces it is issued", async () => {
  const { s } = await start();
  s.site();
  await s.settle();
  s.aws.timings.certificateValidationMs = 3_600_000;
  s.site(requests);
  await rounds(s);
  expect([s.answer(), s.inAcm()[0].status]).toEqual(["site-web:80", "PENDING_VALIDATION"]);
  s.aws.timings.certificateValidationMs = 0;
  await s.settle();
  expect([s.answer("site", { port: 443 }), s.listener(80), s.failures()]).toEqual(["site-web:80", undefined, []]);
});

test("an Ingress that moves to a group keeps its old address until its certificate there is issued", async () => {
  const { s } = await start();
  const group = { ...requests, "group.name": "shared" };
  s.site(requests);
  s.site(group, { name: "blog" });
  await s.settle();
  const old = s.addressOf("site");
  s.aws.timings.certificateValidationMs = 3_600_000;
  s.site(group);
  await rounds(s);
  expect(s.addressOf("site")).toBe(old);
  s.aws.timings.certificateValidationMs = 0;
  await s.settle();
  expect([s.addressOf("site"), s.inAcm().length]).toEqual([s.addressOf("blog"), 2]);
});

test("a private certificate needs no zone, the annotation wins over the flag, and an ARN over both", async () => {
  const s = await startCertificates();
  s.restart({ "default-pca-arn": authority }, "demo", issuing);
  s.site(requests);
  await s.settle();
  expect(s.served()).toMatchObject({ type: "PRIVATE", authorityArn: authority });
  expect(s.served().tags["ingress.k8s.aws/resource"]).toBe(`private/${host}-9fd13118`);
  s.site({ ...requests, "acm-pca-arn": `${authority}a` });
  await s.settle();
  expect(s.inAcm()).toMatchObject([{ arn: s.served().arn, authorityArn: `${authority}a` }]);
  const named = s.aws.acm.addCertificate({ domains: [host] });
  s.site({ ...requests, "certificate-arn": named.arn });
  await s.settle();
  expect([s.inAcm(), s.aws.calls.filter(({ service }) => service === "route53")]).toEqual([[named], []]);
});

test("discovery passes over a requested certificate", async () => {
  const { s } = await start();
  s.site(requests);
  await s.settle();
  const https = { "listen-ports": '[{"HTTPS": 443}]' };
  for (const name of ["site", "other"]) s.site(https, { name, host });
  await rounds(s);
  expect(s.failures().map(({ code }) => code)).toEqual(["CertificateNotFound", "CertificateNotFound"]);
  expect(s.answer("site", { port: 443 })).toBe("site-web:80");
});

test("a request that timed out is made again, and a record that a renewal lacks is put back", async () => {
  const { s, zone, recorded } = await start();
  zone.isDelegated = false;
  s.site(requests);
  await rounds(s);
  s.inAcm()[0].status = "VALIDATION_TIMED_OUT";
  zone.isDelegated = true;
  await s.settle();
  expect([s.inAcm(), recorded()]).toEqual([[s.served()], [`${host}.`]]);
  zone.records = [];
  s.served().awaitsRenewal = true;
  await rounds(s, 5);
  expect([s.served().awaitsRenewal, recorded()]).toEqual([undefined, [`${host}.`]]);
});

test("it works without the right to read records, and leaves someone else's record alone", async () => {
  const { s, zone, recorded } = await start();
  const blind = { Effect: "Deny", Action: "route53:ListResourceRecordSets", Resource: "*" };
  s.aws.iam.setPolicy("ballast", { Statement: [...["load-balancers", "certificates"].flatMap(statementsOf), blind] });
  const { Name: name, Value } = validationRecord(s.aws.accountId, host);
  zone.records.push({ name, type: "CNAME", ttl: 60, values: [Value], changedAt: 0 });
  s.site(requests, withHosts("www.example.com"));
  await s.settle();
  expect([s.served().status, s.failures()]).toEqual(["ISSUED", []]);
  s.remove();
  await s.settle();
  expect([s.inAcm(), recorded()]).toEqual([[], [`${host}.`]]);
});

test("a record that was there before stays, whatever its TTL, through a replacement and the loss of all state", async () => {
  const { s, zone } = await start();
  const { Name: name, Value } = validationRecord(s.aws.accountId, host);
  const found = { name, type: "CNAME", ttl: 60, values: [Value], changedAt: 0 };
  zone.records.push({ ...found });
  for (const other of ["old.example.com", "new.example.com"]) {
    s.site(requests, withHosts(other));
    await s.settle();
  }
  s.loseState();
  s.restart({}, "demo", issuing);
  s.remove();
  await s.settle();
  expect([s.inAcm(), zone.records]).toEqual([[], [found]]);
});

test("what upstream requested is taken over with no write, and deleted with its records", async () => {
  const { s, zone } = await start();
  s.site(requests, withHosts("www.example.com"));
  await s.settle();
  delete s.served().tags["ballast/requested"];
  // The other stands for one that Ballast has put back for a renewal.
  zone.records[0].ttl = 60;
  s.loseState();
  s.restart({}, "demo", issuing);
  expect(await s.writesDuring(() => rounds(s))).toEqual([]);
  s.remove();
  await s.settle();
  expect([s.inAcm(), zone.records]).toEqual([[], []]);
});

test("the policy for certificates refuses writes to an untagged certificate, and to other kinds of record", async () => {
  const { s, zone } = await start();
  const foreign = s.aws.acm.addCertificate({ domains: [host] });
  const call = (service: string, operation: string, input: object) =>
    s.aws.invoke({ service, operation, input, accessKeyId: "ballast" });
  const write = (Action: string, Name: string, Type: string) =>
    call("route53", "ChangeResourceRecordSets", {
      HostedZoneId: zone.id,
      ChangeBatch: {
        Changes: [{ Action, ResourceRecordSet: { Name, Type, TTL: 60, ResourceRecords: [{ Value: "x" }] } }],
      },
    });
  const { Name } = validationRecord(s.aws.accountId, host);
  const answers = await Promise.all([
    call("acm", "DeleteCertificate", { CertificateArn: foreign.arn }),
    call("acm", "ImportCertificate", {
      CertificateArn: foreign.arn,
      Certificate: Buffer.of(),
      PrivateKey: Buffer.of(),
    }),
    call("acm", "RequestCertificate", { DomainName: host }),
    write("CREATE", host, "CNAME"),
    write("CREATE", "_acme-challenge.example.com", "CNAME"),
    write("CREATE", Name, "TXT"),
    write("UPSERT", Name, "CNAME"),
  ]);
  expect(answers.map(({ code }) => code)).toEqual(answers.map(() => expect.stringMatching(/^AccessDenied/)));
});
