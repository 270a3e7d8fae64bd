import {
  type CertificateDetail,
  type CertificateSummary,
  DescribeCertificateCommand,
  GetCertificateCommand,
  KeyAlgorithm,
  ListCertificatesCommand,
  ListTagsForCertificateCommand,
} from "@aws-sdk/client-acm";
import type { AwsClients } from "../../aws/clients.ts";
import { ignoreErrorCodes, isAwsError } from "../../aws/errors.ts";
import { allPages } from "../../aws/paging.ts";
import { fromTagList } from "../../aws/tags.ts";
import type { Clock } from "../../common/clock.ts";
import { isDefined, keepKeys } from "../../common/collections.ts";
import { mapLimited } from "../../common/concurrency.ts";
import { isReference, type LiveCertificate, requestedTag, secretOfReference } from "../model/certificates.ts";
import { clusterTag, resourceTag, type StackId, stackKey, stackOfTags, type Tags } from "../model/stack-id.ts";
import { certificatesIn, contentOf } from "../model/x509.ts";
import { longestLagMs, WriteLagging } from "./write-lag.ts";

const unlessGone = <T>(call: Promise<T>): Promise<T | undefined> => ignoreErrorCodes(["ResourceNotFound"], call);

/** In every state, and with every type of key. */
export function listCertificates({ acm }: AwsClients): Promise<CertificateSummary[]> {
  const Includes = { keyTypes: Object.values(KeyAlgorithm) };
  return allPages(
    (NextToken) => acm.send(new ListCertificatesCommand({ Includes, NextToken })),
    (page) => [page.CertificateSummaryList, page.NextToken],
  );
}

export async function readCertificateTags({ acm }: AwsClients, CertificateArn: string): Promise<Tags | undefined> {
  const answer = await unlessGone(acm.send(new ListTagsForCertificateCommand({ CertificateArn })));
  return answer && fromTagList(answer.Tags);
}

export async function describeCertificate(
  aws: AwsClients,
  CertificateArn: string,
): Promise<CertificateDetail | undefined> {
  return (await unlessGone(aws.acm.send(new DescribeCertificateCommand({ CertificateArn }))))?.Certificate;
}

async function readImported(
  { acm }: AwsClients,
  arn: string,
  resourceId: string,
): Promise<LiveCertificate | undefined> {
  const answer = await unlessGone(acm.send(new GetCertificateCommand({ CertificateArn: arn })));
  const [leaf] = certificatesIn(answer?.Certificate ?? "");
  const content = leaf && contentOf(leaf, certificatesIn(answer?.CertificateChain ?? ""));
  return content && { arn, resourceId, names: content.names, status: "ISSUED", content };
}

async function readRequested(aws: AwsClients, arn: string, resourceId: string): Promise<LiveCertificate | undefined> {
  const detail = await describeCertificate(aws, arn);
  if (!detail) return undefined;
  const { Status: status = "", DomainValidationOptions: validations = [], RenewalSummary } = detail;
  // A domain and its wildcard share one record.
  const records = new Map(
    validations.flatMap(({ DomainName: domain = "", ResourceRecord: record }) =>
      record?.Name && record.Value ? [[record.Name, { domain, name: record.Name, value: record.Value }] as const] : [],
    ),
  );
  return {
    arn,
    resourceId,
    names: detail.SubjectAlternativeNames ?? [],
    status,
    authorityArn: detail.CertificateAuthorityArn,
    failureReason: detail.FailureReason,
    awaitsValidation: [status, RenewalSummary?.RenewalStatus].includes("PENDING_VALIDATION"),
    records: records.size > 0 ? [...records.values()] : undefined,
  };
}

/** Whether a controller, of any cluster, has imported or requested it for a stack. */
export const isManagedBy = (tags: Tags): boolean =>
  clusterTag in tags && Object.entries(tags).some(([key, value]) => key.endsWith("/resource") && isReference(value));

/** ACM shows a new certificate after "several seconds". */
const listingLagMs = 10_000;

function noTagsIfDenied(error: unknown): Tags {
  if (isAwsError(error) && error.kind === "denied") return {};
  throw error;
}

interface CertificateScope {
  readonly cluster: string;
  /** Whether certificates are requested as well as imported. */
  readonly isIssuing: boolean;
}

/**
 * Which stack owns each certificate. ACM cannot filter by tag, so it is listed once for all stacks, and each
 * certificate's tags are read once. Nothing is read until a stack asks.
 */
export class CertificateInventory {
  readonly #scope: CertificateScope;
  readonly #clock: Clock;
  readonly #tags = new Map<string, Tags>();
  /** What this process has made or deleted, which reads may not show yet. */
  readonly #written = new Map<string, { readonly atMs: number; readonly isMade: boolean }>();
  /** By stack: when a write that makes a certificate got no answer. */
  readonly #unanswered = new Map<string, number>();
  #listing: Promise<void> | undefined;
  /** Some stack has asked. */
  isUsed = false;

  constructor(scope: CertificateScope, clock: Clock) {
    this.#scope = scope;
    this.#clock = clock;
  }

  /** As far as is known. */
  stacks(): string[] {
    return [...this.#tags.values()].flatMap((tags) => this.#ownerOf(tags) ?? []);
  }

  /** The next read lists ACM again. */
  doubt(): void {
    this.#listing = undefined;
  }

  /** The stack may have a certificate that only a listing finds, and not at once. */
  unanswered(stack: string): void {
    this.#unanswered.set(stack, this.#clock.now());
  }

  made(arn: string, tags: Tags): void {
    this.#tags.set(arn, tags);
    this.#written.set(arn, { atMs: this.#clock.now(), isMade: true });
  }

  deleted(arn: string): void {
    this.#tags.delete(arn);
    this.#written.set(arn, { atMs: this.#clock.now(), isMade: false });
  }

  /** One that ACM does not show counts too. Without the right to read tags, Ballast can have made none. */
  async isManaged(aws: AwsClients, arn: string): Promise<boolean> {
    const tags = this.#tags.get(arn) ?? (await this.#identify(aws, arn).catch(noTagsIfDenied));
    return !tags || isManagedBy(tags);
  }

  /**
   * Ownership is checked afresh.
   * @throws WriteLagging while ACM may not show all that the stack has
   */
  async read(aws: AwsClients, stack: StackId): Promise<LiveCertificate[]> {
    const wasUsed = this.isUsed;
    this.isUsed = true;
    if (this.#clock.now() - (this.#unanswered.get(stackKey(stack)) ?? Number.NEGATIVE_INFINITY) < listingLagMs)
      throw new WriteLagging("ACM may not show a new certificate yet.");
    if (this.#unanswered.delete(stackKey(stack))) this.doubt();
    this.#listing ??= this.#list(aws).catch((error: unknown) => {
      this.doubt();
      // Without the right to read tags, Ballast can have made none.
      if (isAwsError(error) && error.kind === "denied") this.isUsed = wasUsed;
      throw error;
    });
    await this.#listing;
    const isOwn = (tags: Tags): boolean => this.#ownerOf(tags) === stackKey(stack);
    const known = [...this.#tags].filter(([, tags]) => isOwn(tags));
    const found = await mapLimited(known, async ([arn]) => {
      const tags = await this.#identify(aws, arn);
      if (tags && !isOwn(tags)) return undefined;
      const resourceId = tags?.[resourceTag(stack.source)] ?? "";
      const isImported = secretOfReference(resourceId) !== undefined;
      // Whatever else has the stack's tags was made by another, or under a gate that is now off.
      if (tags && !isImported && !(this.#scope.isIssuing && /^(amazon_issued|private)\//.test(resourceId)))
        return undefined;
      const read = tags && (await (isImported ? readImported : readRequested)(aws, arn, resourceId));
      if (!read && this.#recent(arn)?.isMade) throw new WriteLagging(`ACM does not show ${arn} yet.`);
      return read && !isImported ? { ...read, isInherited: !tags?.[requestedTag] } : read;
    });
    return found.filter(isDefined);
  }

  /** Reads again those that ACM has yet to issue. */
  async poll(aws: AwsClients, certificates: readonly LiveCertificate[]): Promise<LiveCertificate[]> {
    const polled = await mapLimited(certificates, async (before) => {
      if (before.status === "ISSUED") return before;
      const read = await readRequested(aws, before.arn, before.resourceId);
      return read || this.#recent(before.arn) ? { ...before, ...read } : undefined;
    });
    return polled.filter(isDefined);
  }

  #ownerOf(tags: Tags): string | undefined {
    const stack = stackOfTags(this.#scope.cluster, tags);
    return stack && stackKey(stack);
  }

  #recent(arn: string): { readonly isMade: boolean } | undefined {
    const written = this.#written.get(arn);
    return written && this.#clock.now() - written.atMs < longestLagMs ? written : undefined;
  }

  async #identify(aws: AwsClients, arn: string): Promise<Tags | undefined> {
    const tags = await readCertificateTags(aws, arn);
    const recent = this.#recent(arn);
    if (recent && !recent.isMade) return undefined;
    if (tags) this.#tags.set(arn, tags);
    else if (!recent) this.#tags.delete(arn);
    return tags;
  }

  async #list(aws: AwsClients): Promise<void> {
    keepKeys(this.#written, new Set([...this.#written.keys()].filter((arn) => this.#recent(arn))));
    const arns = (await listCertificates(aws))
      .filter(({ Type }) => Type === "IMPORTED" || this.#scope.isIssuing)
      .flatMap(({ CertificateArn }) => CertificateArn ?? []);
    const listed = new Set(arns);
    // A stack's own are dropped by the read of that stack, so that one short listing loses nothing.
    for (const [arn, tags] of this.#tags) if (!listed.has(arn) && !this.#ownerOf(tags)) this.#tags.delete(arn);
    await mapLimited(
      arns.filter((arn) => !this.#tags.has(arn)),
      (arn) => this.#identify(aws, arn),
    );
  }
}
