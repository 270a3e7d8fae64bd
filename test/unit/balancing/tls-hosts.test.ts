import { expect, onTestFinished, test } from "vitest";
import { ingress, told } from "../../support/sources.ts";
import { startRig } from "./rig.ts";

test("a host of spec.tls has a Warning until a named certificate covers it", async () => {
  const rig = await startRig();
  onTestFinished(() => rig.stop());
  const stack = { source: "ingress", name: "shop/site" } as const;
  const certificateFor = (domain: string) => rig.aws.acm.addCertificate({ domains: [domain] }).arn;
  const [old, added] = [certificateFor("*.example.com"), certificateFor("shop.example.org")];
  const spec = { tls: [{ hosts: ["site.example.com", "shop.example.org"], secretName: "site-tls" }] };
  async function problemsWith(arns: string) {
    await rig.apply(stack, [ingress("site", { annotations: { "certificate-arn": arns }, spec })]);
    return told(await rig.start().reconcile(stack));
  }
  expect(await problemsWith(old)).toEqual([
    expect.stringMatching(/TlsNotServed: .* covers "shop.example.org" of spec/),
  ]);
  expect(await problemsWith(`${old},${added}`)).toEqual([]);
});
