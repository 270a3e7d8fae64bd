import {
  type CertificateSummary,
  DescribeCertificateCommand,
  KeyAlgorithm,
  ListCertificatesCommand,
  type ListCertificatesRequest,
  RootHierarchyType,
} from "@aws-sdk/client-acm";
import {
  DescribeAvailabilityZonesCommand,
  DescribeRouteTablesCommand,
  DescribeSubnetsCommand,
  DescribeVpcsCommand,
} from "@aws-sdk/client-ec2";
import { DescribeAccountLimitsCommand, DescribeTrustStoresCommand } from "@aws-sdk/client-elastic-load-balancing-v2";
import { ListWebACLsCommand } from "@aws-sdk/client-wafv2";
import type { AwsClients } from "../../aws/clients.ts";
import { explainFailure, ignoreErrorCodes, isAwsError } from "../../aws/errors.ts";
import { allPages, firstItem } from "../../aws/paging.ts";
import { fromTagList } from "../../aws/tags.ts";
import { mapLimited } from "../../common/concurrency.ts";
import {
  type Certificate,
  type CertificateState,
  type Facts,
  factUnreadable,
  type ServingFacts,
  type Subnet,
  type Vpc,
} from "../model/facts.ts";
import type { LiveSecurityGroup, LiveStack } from "../model/live.ts";
import { AdvisoryFacts } from "./advisory-facts.ts";
import { listCertificates } from "./certificate-inventory.ts";
import { findSecurityGroups, targetGroupNamed } from "./describe.ts";
import { type Freshness, SuspendingCache } from "./suspending-cache.ts";

interface FactOptions {
  readonly aws: AwsClients;
  readonly vpcId: string;
  /** Finding a certificate's CA costs a call. */
  readonly needsAuthorities: boolean;
  /** Whether a controller has imported or requested it for some stack. */
  isManaged(certificate: CertificateSummary): Promise<boolean>;
}

const inVpc = (vpcId: string): { Name: string; Values: string[] }[] => [{ Name: "vpc-id", Values: [vpcId] }];
const isAssociated = (state: { State?: string } | undefined): boolean =>
  (state?.State ?? "associated") === "associated";

async function readVpc({ aws, vpcId: id }: FactOptions): Promise<Vpc> {
  const [vpc] = (await aws.ec2.send(new DescribeVpcsCommand({ VpcIds: [id] }))).Vpcs ?? [];
  const ipv4 = (vpc?.CidrBlockAssociationSet ?? []).filter(({ CidrBlockState }) => isAssociated(CidrBlockState));
  const ipv6 = (vpc?.Ipv6CidrBlockAssociationSet ?? []).filter((one) => isAssociated(one.Ipv6CidrBlockState));
  return {
    id,
    ipv4Cidrs: ipv4.flatMap(({ CidrBlock }) => CidrBlock ?? []),
    ipv6Cidrs: ipv6.flatMap(({ Ipv6CidrBlock }) => Ipv6CidrBlock ?? []),
  };
}

async function readSubnets({ aws, vpcId }: FactOptions): Promise<Subnet[]> {
  const subnets = await allPages(
    (NextToken) => aws.ec2.send(new DescribeSubnetsCommand({ Filters: inVpc(vpcId), NextToken })),
    (page) => [page.Subnets, page.NextToken],
  );
  return subnets.map((subnet) => ({
    id: subnet.SubnetId ?? "",
    zone: subnet.AvailabilityZone ?? "",
    zoneId: subnet.AvailabilityZoneId ?? "",
    ipv4Cidr: subnet.CidrBlock,
    ipv6Cidrs: (subnet.Ipv6CidrBlockAssociationSet ?? [])
      .filter((one) => isAssociated(one.Ipv6CidrBlockState))
      .flatMap(({ Ipv6CidrBlock }) => Ipv6CidrBlock ?? []),
    freeAddresses: subnet.AvailableIpAddressCount ?? 0,
    isOutpost: Boolean(subnet.OutpostArn),
    tags: fromTagList(subnet.Tags),
  }));
}

/** Whether each subnet's table leads to an internet gateway. The main table is under the empty key. */
async function readReach({ aws, vpcId }: FactOptions): Promise<Map<string, boolean>> {
  const tables = await allPages(
    (NextToken) => aws.ec2.send(new DescribeRouteTablesCommand({ Filters: inVpc(vpcId), NextToken })),
    (page) => [page.RouteTables, page.NextToken],
  );
  const reach = new Map<string, boolean>();
  for (const { Routes = [], Associations = [] } of tables) {
    const isPublic = Routes.some(({ GatewayId }) => GatewayId?.startsWith("igw-"));
    for (const { Main, SubnetId } of Associations) if (Main || SubnetId) reach.set(SubnetId ?? "", isPublic);
  }
  return reach;
}

async function readZoneKinds({ aws }: FactOptions): Promise<Map<string, string>> {
  const { AvailabilityZones = [] } = await aws.ec2.send(new DescribeAvailabilityZonesCommand({}));
  return new Map(AvailabilityZones.map(({ ZoneId, ZoneType }) => [ZoneId ?? "", ZoneType ?? "availability-zone"]));
}

async function readCertificate(
  { aws, needsAuthorities }: FactOptions,
  summary: CertificateSummary,
): Promise<Certificate> {
  const { CertificateArn = "", SubjectAlternativeNameSummaries: names, HasAdditionalSubjectAlternativeNames } = summary;
  const isEnough =
    names?.length && !HasAdditionalSubjectAlternativeNames && !(needsAuthorities && summary.Type === "PRIVATE");
  const described = isEnough
    ? undefined
    : await ignoreErrorCodes(["ResourceNotFound"], aws.acm.send(new DescribeCertificateCommand({ CertificateArn })));
  const detail = described?.Certificate;
  return {
    arn: CertificateArn,
    names: detail?.SubjectAlternativeNames ?? names ?? [],
    authorityArn: detail?.CertificateAuthorityArn,
    isPrivate: (detail ?? summary).Type === "PRIVATE",
    expiresAt: (detail ?? summary).NotAfter?.getTime(),
  };
}

/** ACM leaves out ACME certificates, and rightly: it does not have their keys. */
async function readCertificates(options: FactOptions, hierarchy: string): Promise<Certificate[]> {
  const filters: ListCertificatesRequest = {
    CertificateStatuses: ["ISSUED"],
    Includes: { keyTypes: Object.values(KeyAlgorithm) },
    RootHierarchyTypes: hierarchy === "N2" ? Object.values(RootHierarchyType) : undefined,
  };
  const summaries = await allPages(
    (NextToken) => options.aws.acm.send(new ListCertificatesCommand({ ...filters, NextToken })),
    (page) => [page.CertificateSummaryList, page.NextToken],
  );
  const ofServers = summaries.filter(({ CertificateUsage }) => CertificateUsage !== "CLIENT_AUTH_ONLY");
  const found = await mapLimited(ofServers, async (summary) => {
    const isRequested = await options.isManaged(summary);
    // Only the objects that may read its Secret may serve it.
    if (isRequested && summary.Type === "IMPORTED") return [];
    return [{ ...(await readCertificate(options, summary)), isRequested }];
  });
  return found.flat();
}

async function readCertificateStates({ aws }: FactOptions): Promise<Map<string, CertificateState>> {
  const summaries = await listCertificates(aws);
  return new Map(
    summaries.map(({ CertificateArn: arn = "", SubjectAlternativeNameSummaries: names, DomainName = arn, ...rest }) => {
      const times = { issuedAt: rest.NotBefore?.getTime(), expiresAt: rest.NotAfter?.getTime() };
      return [arn, { arn, names: names?.length ? names : [DomainName], status: rest.Status ?? "ISSUED", ...times }];
    }),
  );
}

function readGroups({ aws, vpcId }: FactOptions, idOrName: string): Promise<LiveSecurityGroup[]> {
  const by = idOrName.startsWith("sg-") ? "group-id" : "tag:Name";
  return findSecurityGroups(aws, { "vpc-id": [vpcId], [by]: [idOrName] });
}

async function readTrustStoreArn({ aws }: FactOptions, name: string): Promise<string | undefined> {
  const store = firstItem(
    (Marker) => aws.elb.send(new DescribeTrustStoresCommand({ Names: [name], Marker })),
    (page) => [page.TrustStores, page.NextMarker],
  );
  return (await ignoreErrorCodes(["TrustStoreNotFound"], store))?.TrustStoreArn;
}

async function readWebAcls({ aws }: FactOptions): Promise<Map<string | undefined, string | undefined>> {
  const acls = await allPages(
    (NextMarker) => aws.waf.send(new ListWebACLsCommand({ Scope: "REGIONAL", NextMarker })),
    (page) => [page.WebACLs, page.NextMarker],
  );
  return new Map(acls.map(({ Name, ARN }) => [Name, ARN]));
}

export async function readQuotas({ aws }: Pick<FactOptions, "aws">): Promise<Map<string | undefined, number>> {
  const limits = await allPages(
    (Marker) => aws.elb.send(new DescribeAccountLimitsCommand({ Marker })),
    (page) => [page.Limits, page.NextMarker],
  );
  return new Map(limits.map(({ Name, Max }) => [Name, Number(Max)]));
}

type Asker<T> = (fresh: Freshness, key?: string) => T;

/** What translation asks of AWS, shared by all stacks and kept until it is cleared. */
export class FactStore {
  readonly #lookups: Pick<SuspendingCache<unknown>, "clear">[] = [];
  readonly #ownGroups = new AdvisoryFacts<LiveSecurityGroup[]>();
  readonly #knownCertificates = new AdvisoryFacts<Map<string, CertificateState>>();
  readonly #options: FactOptions;
  readonly #vpc = this.#asker(readVpc);
  readonly #subnets = this.#asker(readSubnets);
  readonly #reach = this.#asker(readReach);
  readonly #zoneKinds = this.#asker(readZoneKinds);
  readonly #groups = this.#asker(readGroups);
  readonly #certificateStates = this.#asker(readCertificateStates);
  readonly #certificates = this.#asker(readCertificates);
  readonly #targetGroupArn = this.#asker(async ({ aws }, name) => (await targetGroupNamed(aws, name))?.TargetGroupArn);
  readonly #trustStoreArn = this.#asker(readTrustStoreArn);
  readonly #webAcls = this.#asker(readWebAcls);
  readonly #quotas = this.#asker(readQuotas);

  constructor(options: FactOptions) {
    this.#options = options;
  }

  clear(): void {
    for (const lookup of [...this.#lookups, this.#ownGroups, this.#knownCertificates]) lookup.clear();
  }

  /** @param fresh asked at each use, so that the caller can tell whether AWS was consulted at all */
  view(fresh: () => Freshness): Omit<Facts, "secret" | "now"> {
    return {
      vpc: () => this.#vpc(fresh()),
      subnets: () => this.#subnets(fresh()),
      publicSubnetIds: (subnets) => {
        const reach = this.#reach(fresh());
        return new Set(subnets.map(({ id }) => id).filter((id) => reach.get(id) ?? reach.get("")));
      },
      zoneKinds: () => this.#zoneKinds(fresh()),
      securityGroupIds: (idOrName) =>
        this.#groups(fresh(), idOrName)
          .map(({ id }) => id)
          .sort(),
      certificates: (hierarchy) => this.#certificates(fresh(), hierarchy),
      targetGroupArn: (name) => this.#targetGroupArn(fresh(), name),
      trustStoreArn: (name) => this.#trustStoreArn(fresh(), name),
      webAclArn: (name) => this.#webAcls(fresh()).get(name),
      quota: (name) => this.#quotas(fresh()).get(name),
    };
  }

  /** Each is read once between two drift checks, for all stacks. */
  async serving({ balancers, securityGroups }: LiveStack): Promise<ServingFacts> {
    const any = { values: 0, failures: 0 };
    const usesAcm = balancers.some(({ listeners }) => listeners.some((one) => one.defaultCertificate !== undefined));
    const ids = securityGroups.length > 0 ? [] : balancers.flatMap((balancer) => balancer.securityGroups);
    const groups = await mapLimited(
      ids,
      async (id) => (await this.#ownGroups.get(id, () => this.#groups(any, id))) ?? [],
    );
    return {
      certificates:
        (usesAcm && (await this.#knownCertificates.get("", () => this.#certificateStates(any)))) || new Map(),
      inbound: new Map(groups.flat().map(({ id, inbound }) => [id, inbound])),
    };
  }

  #asker<T>(read: (options: FactOptions, key: string) => Promise<T>): Asker<T> {
    const lookup = new SuspendingCache((key) =>
      read(this.#options, key).catch((error: unknown) => {
        if (!isAwsError(error)) throw error;
        const { evidence, remedy } = explainFailure(error);
        throw factUnreadable(evidence, remedy);
      }),
    );
    this.#lookups.push(lookup);
    return (fresh, key = "") => lookup.get(key, fresh);
  }
}
