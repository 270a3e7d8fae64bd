import type * as sdk from "@aws-sdk/client-acm";
import { z } from "zod";
import type { Registry } from "../elb/registry.ts";
import type { TouchFinder } from "../iam/resources.ts";
import { type Tags, tagsOf } from "../tags.ts";
import { refuse } from "../wire/errors.ts";
import type { Handlers } from "../wire/service.ts";
import { checkImport, checkReimport } from "./import.ts";
import { usersOf } from "./lifecycle.ts";

const domainPattern = /^(\*\.)?((?!-)[a-z0-9-]{0,62}[a-z0-9]\.)+(?!-)[a-z0-9-]{1,62}[a-z0-9]$/i;
const tagPattern = /^[\p{L}\p{Z}\p{N}_.:/=+\-@]*$/u;
const idempotencyMs = 3_600_000;

function checkedTags({ world }: Registry, list: sdk.Tag[] | undefined): Tags {
  if (list?.length === 0) refuse("ValidationException", "Tags must have length greater than or equal to 1");
  const tags = tagsOf(list);
  for (const [key, value] of Object.entries(tags)) {
    if (key.length > 128 || value.length > 256 || !tagPattern.test(key + value))
      refuse("ValidationException", `The tag ${key} does not satisfy its constraints`);
  }
  if (Object.keys(tags).length > world.quotas.tagsPerResource) refuse("TooManyTagsException", "Too many tags");
  return tags;
}

function checkRoom({ acm, world }: Registry, type: sdk.CertificateType): void {
  if ([...acm.certificates.values()].filter((one) => one.type === type).length < world.quotas.certificates) return;
  refuse("LimitExceededException", `You have reached the maximum of ${world.quotas.certificates} certificates.`);
}

function checkRequest({ world }: Registry, domains: readonly string[], token: string | undefined): void {
  const bad = domains.find((domain) => !domainPattern.test(domain));
  if (bad !== undefined) refuse("ValidationException", `Value '${bad}' is not a valid domain name`);
  if ((domains[0] ?? "").length > 64)
    refuse("InvalidDomainValidationOptionsException", "The first domain name exceeds 64 characters");
  if (token !== undefined && !/^\w{1,32}$/.test(token)) refuse("ValidationException", "Invalid IdempotencyToken");
  if (domains.length > world.quotas.domainsPerCertificate)
    refuse(
      "LimitExceededException",
      `A certificate may have at most ${world.quotas.domainsPerCertificate} domain names.`,
    );
}

export function acmWrites(elb: Registry): Handlers<sdk.ACM> {
  const { acm, world } = elb;
  return {
    ImportCertificate(input) {
      const content = checkImport(input, world.now());
      if (input.CertificateArn === undefined) {
        checkRoom(elb, "IMPORTED");
        return {
          CertificateArn: acm.addCertificate({ ...content, type: "IMPORTED", tags: checkedTags(elb, input.Tags) }).arn,
        };
      }
      if (input.Tags) refuse("ValidationException", "Tagging is not permitted on re-import.");
      const certificate = acm.certificate(input.CertificateArn);
      checkReimport(certificate, content);
      return { CertificateArn: Object.assign(certificate, content, { status: "ISSUED" }).arn };
    },

    RequestCertificate({ DomainName = "", SubjectAlternativeNames = [], IdempotencyToken: token, ...input }) {
      const domains = [...new Set([DomainName, ...SubjectAlternativeNames])];
      checkRequest(elb, domains, token);
      const authorityArn = input.CertificateAuthorityArn;
      if (authorityArn && !/^arn:[\w-]+:acm-pca:[\w-]*:\d+:certificate-authority\/[\w-]+$/.test(authorityArn))
        refuse("InvalidArnException", `The ARN ${authorityArn} is not valid`);
      if (!authorityArn && input.ValidationMethod !== "DNS") throw new Error("Only DNS validation is simulated");
      const repeated = [...acm.certificates.values()].find(
        ({ request, createdAt }) => token && request?.token === token && world.now() < createdAt + idempotencyMs,
      );
      if (repeated) return { CertificateArn: repeated.arn };
      if (!authorityArn) checkRoom(elb, "AMAZON_ISSUED");
      const [type, tags] = [authorityArn ? "PRIVATE" : "AMAZON_ISSUED", checkedTags(elb, input.Tags)] as const;
      const made = acm.addCertificate({
        domains,
        type,
        authorityArn,
        tags,
        status: "PENDING_VALIDATION",
        request: { token },
      });
      return { CertificateArn: made.arn };
    },

    DeleteCertificate({ CertificateArn }) {
      const certificate = acm.certificate(CertificateArn);
      if (usersOf(elb, certificate).length > 0)
        refuse("ResourceInUseException", `Certificate ${certificate.arn} in account ${elb.ec2.accountId} is in use.`);
      acm.certificates.delete(certificate.arn);
      return {};
    },
  };
}

const text = z.string().optional();
const touched = z.object({
  CertificateArn: text,
  CertificateAuthorityArn: text,
  Tags: z.array(z.object({ Key: text, Value: text })).optional(),
});

export function acmTouches({ acm, world, ec2 }: Registry): TouchFinder {
  return (operation, fields) => {
    const { CertificateArn: arn, CertificateAuthorityArn: authority, Tags } = touched.parse(fields);
    if (arn) return [{ arn, resourceTags: acm.certificates.get(arn)?.tags }];
    if (operation === "ListCertificates") return [];
    const requestTags = tagsOf(Tags);
    const created = { arn: `arn:${world.partition}:acm:${world.region}:${ec2.accountId}:certificate/*`, requestTags };
    return [
      operation === "RequestCertificate" ? { arn: "*", requestTags } : created,
      ...(Tags ? [{ ...created, action: "acm:AddTagsToCertificate" }] : []),
      ...(authority ? [{ arn: authority, action: "acm-pca:IssueCertificate" }] : []),
    ];
  };
}
