import * as sdk from "@aws-sdk/client-acm";
import type { Registry } from "../elb/registry.ts";
import { tagList } from "../tags.ts";
import { refuse } from "../wire/errors.ts";
import type { Handlers, Service } from "../wire/service.ts";
import type { Acm, Certificate } from "./acm.ts";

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
    NotBefore: new Date(certificate.createdAt),
    NotAfter: certificate.notAfter === undefined ? undefined : new Date(certificate.notAfter),
    CertificateAuthorityArn: certificate.authorityArn,
    SubjectAlternativeNames: certificate.domains,
    SubjectAlternativeNameSummaries: certificate.domains.slice(0, namesInSummary),
    HasAdditionalSubjectAlternativeNames: certificate.domains.length > namesInSummary,
  };
}

export function acmOperations(acm: Acm, elb: Registry): Handlers<sdk.ACM> {
  return {
    ListCertificates(input, request) {
      const { MaxItems = 1000, NextToken } = input;
      if (MaxItems < 1 || MaxItems > 1000) refuse("ValidationException", "MaxItems must be between 1 and 1000");
      const found = [...acm.certificates.values()].filter((one) => isListed(one, input));
      const { items, next } = request.page(found, { token: NextToken, size: MaxItems, key: ({ arn }) => arn });
      return { CertificateSummaryList: items.map(view), NextToken: next };
    },

    DescribeCertificate({ CertificateArn }) {
      const certificate = acm.certificate(CertificateArn);
      const users = [...elb.listeners.values()]
        .filter(({ defaultCertificate, certificates }) =>
          [defaultCertificate, ...certificates].includes(certificate.arn),
        )
        .map(({ loadBalancerArn }) => loadBalancerArn);
      return { Certificate: { ...view(certificate), InUseBy: [...new Set(users)] } };
    },

    ListTagsForCertificate: ({ CertificateArn }) => ({ Tags: tagList(acm.certificate(CertificateArn).tags) }),
  };
}
