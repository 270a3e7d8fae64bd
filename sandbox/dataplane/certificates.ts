// The simulated ACM holds keys only for imported certificates. Each other one gets a self-signed pair when it is first needed.
import type { Socket } from "node:net";
import type { TlsOptions } from "node:tls";
import { createServingCertificate, type ServingCertificate } from "../../src/admission/issue.ts";
import type { Acm } from "../aws/acm/acm.ts";
import type { Listener } from "../aws/index.ts";
import { serverNameOf } from "./client-hello.ts";

export class Certificates {
  readonly #acm: Acm;
  readonly #pairs = new Map<string, Promise<ServingCertificate>>();

  constructor(acm: Acm) {
    this.#acm = acm;
  }

  /** One that ACM does not hold, such as IAM's or a pod's own, names no real host. */
  pairOf(arn: string): Promise<ServingCertificate> {
    const imported = this.#acm.certificates.get(arn)?.imported;
    if (imported)
      return Promise.resolve({ certificate: `${imported.certificate}\n${imported.chain}`, key: imported.key });
    const pair = this.#pairs.get(arn) ?? createServingCertificate(this.#domainsOf(arn) ?? ["sandbox.invalid"]);
    this.#pairs.set(arn, pair);
    return pair;
  }

  async tlsOptionsOf(arn: string): Promise<{ cert: string; key: string }> {
    const { certificate, key } = await this.pairOf(arn);
    return { cert: certificate, key };
  }

  /** Presents the listener's certificate for the name that the client asks for, or else its default one. */
  async tlsOptionsFor({ defaultCertificate = "", certificates }: Listener, client: Socket): Promise<TlsOptions> {
    const name = (await serverNameOf(client)) ?? "";
    const naming = (domain: string): string | undefined =>
      certificates.find((arn) => this.#domainsOf(arn)?.includes(domain));
    return this.tlsOptionsOf(naming(name) ?? naming(name.replace(/^[^.]+/, "*")) ?? defaultCertificate);
  }

  #domainsOf(arn: string): string[] | undefined {
    return this.#acm.certificates.get(arn)?.domains;
  }
}
