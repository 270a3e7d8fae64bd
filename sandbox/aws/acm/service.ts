import * as sdk from "@aws-sdk/client-acm";
import type { Registry } from "../elb/registry.ts";
import { tagList } from "../tags.ts";
import { refuse } from "../wire/errors.ts";
import type { Handlers, Service } from "../wire/service.ts";
import type { Acm, Certificate } from "./acm.ts";
import { usersOf, validationRecord } from "./lifecycle.ts";
import { acmWrites } from "./writes.ts";

export const acmService: Service = { name: "acm", protocol: "json-1.1", version: "CertificateManager", sdk };

const namesInSummary = 100;

const originOf = ({ keyPairOrigin, type }: Certificate): sdk.CertificateKeyPairOrigin =>
  keyPairOrigin ?? (type === "IMPORTED" ? "CUSTOMER_PROVIDED" : "AWS_MANAGED");

/** Other kinds of key, and ACME and Amazon N2 certificates, are listed only on request. */
function isListed(certificate: Certificate, input: sdk.ListCertificatesRequest): boolean {
  const { status, keyAlgorithm, rootHierarchy } = certificate;
  const { CertificateKeyPairOrigins = ["AWS_MANAGED", "CUSTOMER_PROVIDED"], RootHierarchyTypes = [] } = input;
  return (
    (input.Includes?.keyTypes ?? ["RSA_1024", "RSA_2048"]).includes(keyAlgorithm) &&
    (input.CertificateStatuses?.includes(status) ?? true) &&
    CertificateKeyPairOrigins.includes(originOf(certificate)) &&
    (rootHierarchy ? RootHierarchyTypes.includes(rootHierarchy) : RootHierarchyTypes.length === 0)
  );
}

function view(certificate: Certificate): sdk.CertificateSummary & sdk.CertificateDetail {
  return {
    CertificateArn: certificate.arn,
    DomainName: certificate.domains[0],
    Status: certificate.status,
    Type: certificate.type,
    KeyAlgorithm: certificate.keyAlgorithm,
    CertificateKeyPairOrigin: originOf(certificate),
    RootHierarchyType: certificate.rootHierarchy,
    CertificateUsage: certificate.rootHierarchy && (certificate.usage ?? "CLIENT_AND_SERVER_AUTH"),
    CreatedAt: new Date(certificate.createdAt),
    NotBefore: new Date(certificate.notBefore ?? certificate.createdAt),
    NotAfter: certificate.notAfter === undefined ? undefined : new Date(certificate.notAfter),
    CertificateAuthorityArn: certificate.authorityArn,
    SubjectAlternativeNames: certificate.domains,
    SubjectAlternativeNameSummaries: certificate.domains.slice(0, namesInSummary),
    HasAdditionalSubjectAlternativeNames: certificate.domains.length > namesInSummary,
  };
}

function validationsOf({ world, ec2 }: Registry, certificate: Certificate): sdk.DomainValidation[] | undefined {
  const { request, type, domains, status, createdAt } = certificate;
  if (!request || type !== "AMAZON_ISSUED") return undefined;
  const hasRecords = world.now() >= createdAt + world.timings.certificateDetailsMs;
  return domains.map((DomainName) => ({
    DomainName,
    ValidationMethod: "DNS",
    ValidationStatus: status === "PENDING_VALIDATION" ? status : status === "ISSUED" ? "SUCCESS" : "FAILED",
    ResourceRecord: hasRecords ? validationRecord(ec2.accountId, DomainName) : undefined,
  }));
}

export function acmOperations(acm: Acm, elb: Registry): Handlers<sdk.ACM> {
  return {
    ...acmWrites(elb),

    ListCertificates(input, request) {
      const { MaxItems = 1000, NextToken } = input;
      if (MaxItems < 1 || MaxItems > 1000) refuse("ValidationException", "MaxItems must be between 1 and 1000");
      const found = [...acm.certificates.values()].filter((one) => isListed(one, input));
      const { items, next } = request.page(found, { token: NextToken, size: MaxItems, key: ({ arn }) => arn });
      const CertificateSummaryList = items.map((one) => ({ ...view(one), InUse: usersOf(elb, one).length > 0 }));
      return { CertificateSummaryList, NextToken: next };
    },

    DescribeCertificate({ CertificateArn }) {
      const certificate = acm.certificate(CertificateArn);
      const DomainValidationOptions = validationsOf(elb, certificate);
      const renewal = {
        RenewalStatus: "PENDING_VALIDATION",
        DomainValidationOptions,
        UpdatedAt: new Date(elb.world.now()),
      } as const;
      return {
        Certificate: {
          ...view(certificate),
          InUseBy: usersOf(elb, certificate),
          DomainValidationOptions,
          FailureReason: certificate.status === "FAILED" ? certificate.failureReason : undefined,
          RenewalSummary: certificate.awaitsRenewal ? renewal : undefined,
        },
      };
    },

    GetCertificate({ CertificateArn }) {
      const { imported } = acm.certificate(CertificateArn);
      if (!imported) throw new Error("Only imported certificates have a body");
      return { Certificate: imported.certificate, CertificateChain: imported.chain || undefined };
    },

    ListTagsForCertificate: ({ CertificateArn }) => ({ Tags: tagList(acm.certificate(CertificateArn).tags) }),
  };
}
