// A crash at every write, each with the stored state lost. It needs no cluster, but is too slow for `npm test`.
import { expect, test } from "vitest";
import { type Certificates, imports, issuing, requests, startCertificates, tls } from "../unit/certificates/rig.ts";

async function crashAtEveryWrite(s: Certificates, options = {}) {
  for (let isDone = false; !isDone; ) {
    s.loseState();
    s.restart({}, "demo", { ...options, crashAfter: 1 });
    isDone = await s.round();
    if (!s.process().signal.aborted && !isDone) isDone = await s.round();
  }
}

test.each([
  ["its Ingress is deleted", (s: Certificates) => s.remove()],
  ["it is no longer imported", (s: Certificates) => s.site()],
])("an imported certificate does not leak when %s", async (_, end) => {
  const s = await startCertificates();
  s.site(imports, tls());
  for (const keyType of ["P-256", "P-384"]) {
    const issued = await s.store({ keyType });
    await crashAtEveryWrite(s);
    expect([s.servedPem(), s.inAcm().length]).toEqual([issued.certificate, 1]);
  }
  end(s);
  await crashAtEveryWrite(s);
  expect(s.inAcm()).toEqual([]);
  expect(s.balancers().flatMap(({ tags }) => Object.keys(tags))).not.toContain("ballast/imported-certificates");
});

test("a requested certificate and its records do not leak", async () => {
  const s = await startCertificates();
  const zone = s.aws.route53.addZone("example.com");
  s.site(requests, { spec: { tls: [{ hosts: ["www.example.com"] }] } });
  await crashAtEveryWrite(s, issuing);
  expect([s.inAcm(), zone.records.length]).toEqual([[s.served()], 2]);
  s.remove();
  await crashAtEveryWrite(s, issuing);
  expect([s.inAcm(), zone.records]).toEqual([[], []]);
});
