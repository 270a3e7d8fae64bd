import type { Environment, Scenarios } from "../scenario-builder.ts";

const authority = "arn:aws:acm-pca:us-west-2:111122223333:certificate-authority/12345678-1234-1234-1234-123456789012";
const create = { "create-acm-cert": "true" };

export function prepareIssuing({ aws }: Environment): string[] {
  for (const name of ["example.org", "eu.example.org"]) aws.route53.addZone(name);
  // Upstream looks again only after a minute.
  aws.timings.certificateValidationMs = 0;
  return ["--feature-gates=EnableCertificateManagement=true", "--default-tags=team=platform"];
}

export const certificates: Scenarios = {
  "issued-public"(s) {
    s.app();
    const tls = [{ hosts: ["*.shop.example.org", "shop.example.org", "shop.eu.example.org"] }];
    s.ingress({ ...create, tags: "cost=1" }, { host: "shop.example.org", spec: { tls } });
  },
  "issued-private"(s) {
    s.app();
    s.ingress({ ...create, "acm-pca-arn": authority }, { host: "shop.internal" });
  },
  "issued-group"(s) {
    s.app();
    const group = { ...create, "group.name": s.name };
    for (const name of ["a", "b"]) s.ingress(group, { name, host: `${name}.example.org` });
    s.ingress({ ...group, "certificate-arn": s.certificate }, { name: "named", host: "named.example.org" });
  },
  "issued-unused"(s) {
    s.app();
    s.ingress({ ...create, "listen-ports": '[{"HTTP": 80}]' }, { host: "plain.example.org" });
  },
};
