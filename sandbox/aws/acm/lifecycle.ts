// What happens to certificates with no call: validation, expiry, and ACM's view of what uses them.
import { createHash } from "node:crypto";
import type { Registry } from "../elb/registry.ts";
import type { Route53 } from "../route53/route53.ts";
import type { Certificate } from "./acm.ts";

const validationTimeoutMs = 72 * 3_600_000;

/** The same for a domain and its wildcard, in all of an account's certificates. */
export function validationRecord(accountId: string, domain: string): { Name: string; Type: "CNAME"; Value: string } {
  const bare = domain.replace(/^\*\./, "");
  const token = createHash("sha256").update(`${accountId} ${bare}`).digest("hex");
  return { Name: `_${token.slice(0, 32)}.${bare}.`, Type: "CNAME", Value: `_${token.slice(32)}.acm-validations.aws.` };
}

export function balancersUsing(elb: Registry, { arn }: Certificate): string[] {
  const listeners = [...elb.listeners.values()].filter((one) =>
    [one.defaultCertificate, ...one.certificates].includes(arn),
  );
  return [...new Set(listeners.map(({ loadBalancerArn }) => loadBalancerArn))];
}

/** ACM learns late that a listener has let go. */
export function usersOf(elb: Registry, certificate: Certificate): string[] {
  const { lastUse } = certificate;
  const lingers = lastUse && elb.world.now() < lastUse.at + elb.world.timings.certificateReleaseMs;
  return [...new Set([...balancersUsing(elb, certificate), ...(lingers ? lastUse.balancers : [])])];
}

function validate({ world, ec2 }: Registry, route53: Route53, certificate: Certificate): void {
  const { domains, createdAt, type } = certificate;
  const provenAt = (type === "PRIVATE" ? [] : domains).map((domain) => {
    const { Name, Type, Value } = validationRecord(ec2.accountId, domain);
    const record = route53.resolve(Name, Type);
    return record?.values.includes(Value) ? record.changedAt : Number.POSITIVE_INFINITY;
  });
  const { certificateValidationMs, certificateDetailsMs } = world.timings;
  const delayMs = type === "PRIVATE" ? certificateDetailsMs : certificateValidationMs;
  const isPending = certificate.status === "PENDING_VALIDATION";
  if (world.now() >= Math.max(createdAt, ...provenAt) + delayMs) {
    certificate.status = certificate.failureReason ? "FAILED" : "ISSUED";
    certificate.awaitsRenewal = undefined;
  } else if (isPending && world.now() >= createdAt + validationTimeoutMs) certificate.status = "VALIDATION_TIMED_OUT";
}

export function advanceCertificates(elb: Registry, route53: Route53): void {
  const { world } = elb;
  for (const certificate of elb.acm.certificates.values()) {
    const { request, status, imported, notAfter = Number.POSITIVE_INFINITY, awaitsRenewal } = certificate;
    if (!request && !imported) continue;
    if (status === "PENDING_VALIDATION" || awaitsRenewal) validate(elb, route53, certificate);
    if (status === "ISSUED" && world.now() > notAfter) certificate.status = "EXPIRED";
    const balancers = world.timings.certificateReleaseMs > 0 ? balancersUsing(elb, certificate) : [];
    if (balancers.length > 0) certificate.lastUse = { at: world.now(), balancers };
  }
}
