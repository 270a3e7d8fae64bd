import type {
  CertificateKeyPairOrigin,
  CertificateStatus,
  CertificateType,
  CertificateUsage,
  FailureReason,
  KeyAlgorithm,
  RootHierarchyType,
} from "@aws-sdk/client-acm";
import type { Tags } from "../tags.ts";
import { refuse } from "../wire/errors.ts";
import type { World } from "../world.ts";

export interface Certificate {
  arn: string;
  /** The subject first. */
  domains: string[];
  status: CertificateStatus;
  type: CertificateType;
  keyAlgorithm: KeyAlgorithm;
  keyPairOrigin?: CertificateKeyPairOrigin;
  /** Only Amazon N2 certificates have these two. */
  rootHierarchy?: RootHierarchyType;
  usage?: CertificateUsage;
  authorityArn?: string;
  createdAt: number;
  notBefore?: number;
  /** The end of its validity, if it was imported or a test has given it one. */
  notAfter?: number;
  /** In PEM. */
  imported?: { certificate: string; chain: string; key: string };
  /** Set for one that was requested through the API. */
  request?: { token?: string };
  /** A test sets these: the first makes validation fail, and the second makes ACM look for the records again. */
  failureReason?: FailureReason;
  awaitsRenewal?: boolean;
  lastUse?: { at: number; balancers: string[] };
  tags: Tags;
}

/** One account's certificates. Only imported ones have keys. */
export class Acm {
  state = new Map<string, Certificate>();
  readonly #world: World;
  readonly #accountId: string;

  constructor(world: World, accountId: string) {
    this.#world = world;
    this.#accountId = accountId;
    world.stores.set(`${accountId}/acm`, this);
  }

  get certificates(): Map<string, Certificate> {
    return this.state;
  }

  certificate(arn = ""): Certificate {
    return this.state.get(arn) ?? refuse("ResourceNotFoundException", `Could not find certificate ${arn}.`);
  }

  addCertificate(options: Partial<Certificate> & Pick<Certificate, "domains">): Certificate {
    const certificate: Certificate = {
      arn: `arn:${this.#world.partition}:acm:${this.#world.region}:${this.#accountId}:certificate/${this.#world.uuid("certificate")}`,
      status: "ISSUED",
      type: "AMAZON_ISSUED",
      keyAlgorithm: "RSA_2048",
      createdAt: this.#world.now(),
      tags: {},
      ...options,
    };
    this.state.set(certificate.arn, certificate);
    return certificate;
  }
}
