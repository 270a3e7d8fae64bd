// The reconciler under the chart's IAM policies, with an Ingress `site` that imports or requests its certificate.
import { readFileSync } from "node:fs";
import { packagePath } from "../../../src/common/package-path.ts";
import { type Issued, type IssueOptions, issue, tlsData, tlsSecret } from "../../support/certificates.ts";
import { type Stacks, startStacks } from "../remedies/stacks.ts";

export const host = "site.example.com";
export const imports = { "ballast/import-certificates": "true" };
export const requests = { "create-acm-cert": "true" };
export const issuing = { gates: { EnableCertificateManagement: "true" } };
export const stack = { source: "ingress", name: "shop/site" };
export const tls = (secretName = "site-tls", hosts = [host]) => ({ spec: { tls: [{ hosts, secretName }] } });

export const statementsOf = (name: string) =>
  JSON.parse(readFileSync(packagePath("charts", "ballast", "iam", `${name}.json`), "utf8")).Statement;

export function withCertificates(s: Stacks) {
  const allow = (...names: string[]) => s.aws.iam.setPolicy("ballast", { Statement: names.flatMap(statementsOf) });
  allow("load-balancers", "certificates");
  s.aws.timings.certificateValidationMs = 0;
  const putSecret = (data: Record<string, string>, name = "site-tls") => s.cluster.put(tlsSecret("shop", name, data));
  const listener = (port = 443) => [...s.aws.elb.listeners.values()].find((one) => one.port === port);
  return {
    ...s,
    allow,
    putSecret,
    listener,
    async store(options: IssueOptions = {}, name = "site-tls", hosts = [host]): Promise<Issued> {
      const issued = await issue(hosts, options);
      putSecret(tlsData(issued), name);
      return issued;
    },
    inAcm: () => [...s.aws.acm.certificates.values()],
    /** The listener's default certificate. */
    served: (port = 443) => s.aws.acm.certificates.get(listener(port)?.defaultCertificate),
    servedPem: (port = 443) => s.aws.acm.certificates.get(listener(port)?.defaultCertificate)?.imported?.certificate,
    loseState() {
      for (const { metadata } of s.cluster.all("ConfigMap")) s.cluster.remove("ConfigMap", metadata);
    },
    async writesDuring(work: () => Promise<unknown>) {
      const before = s.aws.writes().length;
      await work();
      return s.aws
        .writes()
        .slice(before)
        .map(({ operation, error }) => (error ? `${operation} ${error}` : operation));
    },
  };
}

export const startCertificates = async () => withCertificates(await startStacks());
export type Certificates = ReturnType<typeof withCertificates>;
