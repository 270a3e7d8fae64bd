import { expect } from "vitest";
import { pasteAll } from "../../support/remedies/index.ts";
import { stackRemedy } from "../remedies/stacks.ts";
import { type Certificates, host, imports, issuing, requests, tls, withCertificates } from "./rig.ts";

type Case = Parameters<typeof stackRemedy>[2];

/** Afterwards `site` is served over HTTPS. */
function certificateRemedy(code: string, title: string, cause: (s: Certificates) => ReturnType<Case>) {
  stackRemedy(code, title, async (stacks) => {
    const s = withCertificates(stacks);
    s.restart({}, "demo", issuing);
    return { works: () => expect(s.answer("site", { port: 443 })).toBe("site-web:80"), ...(await cause(s)) };
  });
}

certificateRemedy("TlsNotServed", "import the Secret", async (s) => {
  await s.store();
  s.site({}, tls());
  return {
    says: /annotate ingress site .*?(ballast\S+)=(true)/,
    follow: ({ named: [key, value] }) => s.site({ [key]: value }, tls()),
  };
});

certificateRemedy("TlsNotServed", "have the Secret cover a host", async (s) => {
  await s.store({}, "site-tls", ["other.example.com"]);
  s.site(imports, tls());
  return {
    says: /covers "(\S+)" .* issued for that host too/,
    follow: ({ named }) => s.store({}, "site-tls", [...named]),
  };
});

certificateRemedy("CertificateNotImported", "create the Secret, while HTTP is served", async (s) => {
  s.site(imports, tls());
  return {
    says: /Secret shop\/(\S+) does not exist\. Create it/,
    follow({ named: [name] }) {
      expect(s.answer()).toBe("site-web:80");
      return s.store({}, name);
    },
  };
});

certificateRemedy("CertificateNotImported", "wait until it is valid", async (s) => {
  const issued = await s.store({ from: 0 });
  // The controller's clock is behind ACM's.
  await s.clock.advance(-300_000);
  s.site(imports, tls());
  return {
    says: /is not valid before .* Wait until then/,
    follow() {},
    works: () => expect(s.servedPem()).toBe(issued.certificate),
  };
});

certificateRemedy("CertificateInUse", "give the other load balancer another certificate", async (s) => {
  await s.store();
  s.site(imports, tls());
  await s.settle();
  s.site({ "certificate-arn": s.served().arn }, { name: "other" });
  await s.settle();
  const { arn } = s.aws.acm.addCertificate({ domains: [host] });
  s.site({ "certificate-arn": arn });
  return {
    says: /cannot be deleted while it is used by \S+k8s-shop-(\w+)-.* Give anything else another certificate/,
    follow: ({ named: [name] }) => s.site({ "certificate-arn": arn }, { name }),
    works: () => expect(s.inAcm().map((one) => one.arn)).toEqual([arn]),
  };
});

certificateRemedy("CertificateNotIssued", "create the zone", (s) => {
  s.aws.route53.addZone("example.com", { isPrivate: true });
  s.site(requests);
  return {
    says: /no public hosted zone for "(\S+)" .* Create the zone/,
    follow({ named: [name] }) {
      expect(s.inAcm()).toEqual([]);
      s.aws.route53.addZone(name);
    },
  };
});

certificateRemedy("CertificateNotIssued", "delegate the zone", async (s) => {
  const zone = s.aws.route53.addZone("example.com", { isDelegated: false });
  s.site(requests);
  await s.round();
  await s.round();
  expect(s.failures()).toEqual([]);
  return {
    says: /If it lasts, delegate the domain .* must print (\S+): dig \+short CNAME (\S+)/,
    follow({ named: [value, name] }) {
      zone.isDelegated = true;
      expect(s.aws.route53.resolve(name, "CNAME").values).toEqual([value]);
    },
  };
});

certificateRemedy("CertificateNotIssued", "delete a certificate that ACM has refused", async (s) => {
  s.aws.route53.addZone("example.com");
  s.site(requests);
  await s.round();
  s.inAcm()[0].failureReason = "CAA_ERROR";
  return { says: /CAA_ERROR\. Allow amazon.com .* Then delete the certificate/, follow: pasteAll(s) };
});

certificateRemedy("CertificateNotIssued", "remove another cause of a refusal", async (s) => {
  s.aws.route53.addZone("example.com");
  s.site(requests);
  await s.round();
  s.inAcm()[0].failureReason = "DOMAIN_NOT_ALLOWED";
  return { says: /DOMAIN_NOT_ALLOWED\. Remove that cause\. Then delete the certificate/, follow: pasteAll(s) };
});

certificateRemedy("CertificateNotIssued", "name an ARN where there is no zone", (s) => {
  s.site(requests);
  return {
    says: /use a certificate from elsewhere: name its ARN/,
    follow: () => s.site({ ...requests, "certificate-arn": s.aws.acm.addCertificate({ domains: [host] }).arn }),
  };
});

certificateRemedy("CertificateNotIssued", "import a Secret where there is no zone", (s) => {
  s.site(requests);
  return {
    says: /or import it from a Secret/,
    async follow() {
      await s.store();
      s.site(imports, tls());
    },
  };
});

certificateRemedy("ChangeHeld", "wait for the certificate that replaces HTTP", async (s) => {
  s.aws.route53.addZone("example.com");
  s.site();
  await s.settle();
  s.aws.timings.certificateValidationMs = 3_600_000;
  s.site(requests);
  return {
    says: /until ACM has issued its certificate\. Wait, which usually takes a few minutes/,
    follow() {
      expect(s.answer()).toBe("site-web:80");
      s.aws.timings.certificateValidationMs = 0;
    },
  };
});

certificateRemedy("ForbiddenAnnotation", "turn certificate management on", (s) => {
  s.restart();
  s.aws.route53.addZone("example.com");
  s.site(requests);
  return {
    says: /--feature-gates=(\w+)=(true)/,
    follow: ({ named: [gate, value] }) => s.restart({}, "demo", { gates: { [gate]: value } }),
  };
});

certificateRemedy("CertificateNotFound", "name a host to request a certificate for", (s) => {
  s.aws.route53.addZone("example.com");
  s.site(requests, { host: "" });
  return { says: /names no host\. Name a host in spec.rules/, follow: () => s.site(requests) };
});

certificateRemedy("FailedDeployModel", "attach the policy for certificates", async (s) => {
  s.allow("load-balancers");
  await s.store();
  s.site(imports, tls());
  return {
    says: /Allow acm:ImportCertificate .* The chart's iam\/(\w+)\.json does/,
    follow({ named: [policy] }) {
      expect(s.answer()).toBe("site-web:80");
      s.allow("load-balancers", policy);
    },
  };
});
