import { ACMClient } from "@aws-sdk/client-acm";
import { AutoScalingClient } from "@aws-sdk/client-auto-scaling";
import { EC2Client } from "@aws-sdk/client-ec2";
import { EKSClient } from "@aws-sdk/client-eks";
import { ElasticLoadBalancingV2Client } from "@aws-sdk/client-elastic-load-balancing-v2";
import { IAMClient } from "@aws-sdk/client-iam";
import { ShieldClient } from "@aws-sdk/client-shield";
import { AssumeRoleCommand, STSClient } from "@aws-sdk/client-sts";
import { WAFV2Client } from "@aws-sdk/client-wafv2";
import type { NodeHttpHandler } from "@smithy/node-http-handler";
import type {
  AwsCredentialIdentity,
  AwsCredentialIdentityProvider,
  MetadataBearer,
  MiddlewareStack,
} from "@smithy/types";
import { applyPolicy, type CallPolicy, type ServiceNames } from "./policy.ts";
import { type Endpoint, serviceKey } from "./services.ts";

export interface ClientSettings {
  readonly region: string;
  readonly credentials: AwsCredentialIdentity | AwsCredentialIdentityProvider;
  readonly maxAttempts: number;
  readonly requestHandler: NodeHttpHandler;
  /** By `serviceKey`. Otherwise the SDK decides, `AWS_ENDPOINT_URL` included. */
  readonly endpoints: ReadonlyMap<string, Endpoint>;
}

export interface AssumedRole {
  readonly roleArn: string;
  readonly externalId?: string;
}

type ClientConfig = Omit<ClientSettings, "endpoints"> & { endpoint?: string; userAgentAppId: string };

/** One client for each service, made on first use. Every failure that they throw is an `AwsError`. */
export class AwsClients {
  readonly #settings: ClientSettings;
  readonly #policy: CallPolicy;
  readonly #byRole = new Map<string, AwsClients>();
  #elb?: ElasticLoadBalancingV2Client;
  #ec2?: EC2Client;
  #autoScaling?: AutoScalingClient;
  #eks?: EKSClient;
  #acm?: ACMClient;
  #acmWithoutRetries?: ACMClient;
  #waf?: WAFV2Client;
  #shield?: ShieldClient;
  #sts?: STSClient;
  #iam?: IAMClient;

  constructor(settings: ClientSettings, policy: CallPolicy) {
    this.#settings = settings;
    this.#policy = policy;
  }

  get elb(): ElasticLoadBalancingV2Client {
    const names = { id: "Elastic Load Balancing v2", iamPrefix: "elasticloadbalancing" };
    this.#elb ??= this.make(names, (config) => new ElasticLoadBalancingV2Client(config));
    return this.#elb;
  }

  get ec2(): EC2Client {
    this.#ec2 ??= this.make({ id: "EC2", iamPrefix: "ec2" }, (config) => new EC2Client(config));
    return this.#ec2;
  }

  get autoScaling(): AutoScalingClient {
    const names = { id: "Auto Scaling", iamPrefix: "autoscaling" };
    this.#autoScaling ??= this.make(names, (config) => new AutoScalingClient(config));
    return this.#autoScaling;
  }

  get eks(): EKSClient {
    this.#eks ??= this.make({ id: "EKS", iamPrefix: "eks" }, (config) => new EKSClient(config));
    return this.#eks;
  }

  get acm(): ACMClient {
    this.#acm ??= this.make({ id: "ACM", iamPrefix: "acm" }, (config) => new ACMClient(config));
    return this.#acm;
  }

  /** For a call that must not be made twice. */
  get acmWithoutRetries(): ACMClient {
    const names = { id: "ACM", iamPrefix: "acm" };
    this.#acmWithoutRetries ??= this.make(names, (config) => new ACMClient({ ...config, maxAttempts: 1 }));
    return this.#acmWithoutRetries;
  }

  get waf(): WAFV2Client {
    this.#waf ??= this.make({ id: "WAFV2", iamPrefix: "wafv2" }, (config) => new WAFV2Client(config));
    return this.#waf;
  }

  get shield(): ShieldClient {
    this.#shield ??= this.make({ id: "Shield", iamPrefix: "shield" }, (config) => new ShieldClient(config));
    return this.#shield;
  }

  get sts(): STSClient {
    this.#sts ??= this.make({ id: "STS", iamPrefix: "sts" }, (config) => new STSClient(config));
    return this.#sts;
  }

  /** Only for `doctor`. */
  get iam(): IAMClient {
    this.#iam ??= this.make({ id: "IAM", iamPrefix: "iam" }, (config) => new IAMClient(config));
    return this.#iam;
  }

  /** The same clients under another role, for a target group in another account. */
  as(role: AssumedRole | undefined): AwsClients {
    if (!role) return this;
    const key = JSON.stringify([role.roleArn, role.externalId]);
    const known = this.#byRole.get(key);
    if (known) return known;
    const assumed = new AwsClients({ ...this.#settings, credentials: () => this.#assume(role) }, this.#policy);
    this.#byRole.set(key, assumed);
    return assumed;
  }

  async #assume({ roleArn, externalId }: AssumedRole): Promise<AwsCredentialIdentity> {
    const { Credentials: given } = await this.sts.send(
      new AssumeRoleCommand({ RoleArn: roleArn, ExternalId: externalId || undefined, RoleSessionName: "ballast" }),
    );
    return {
      accessKeyId: given?.AccessKeyId ?? "",
      secretAccessKey: given?.SecretAccessKey ?? "",
      sessionToken: given?.SessionToken,
      expiration: given?.Expiration,
    };
  }

  /** Where a flag or a variable sends a service's calls, if not to AWS's public endpoint. */
  endpointOf(id: string): Endpoint | undefined {
    const url =
      process.env[`AWS_ENDPOINT_URL_${id.toUpperCase().replaceAll(" ", "_")}`] || process.env.AWS_ENDPOINT_URL;
    return this.#settings.endpoints.get(serviceKey(id)) ?? (url ? { url } : undefined);
  }

  /** A new client. Callers use it for a service whose SDK they load only when it is needed. */
  make<Input extends object, Output extends MetadataBearer, Client>(
    names: ServiceNames,
    create: (config: ClientConfig) => Client & { middlewareStack: MiddlewareStack<Input, Output> },
  ): Client {
    const { endpoints, ...shared } = this.#settings;
    const { url: endpoint, signingRegion: region = shared.region } = endpoints.get(serviceKey(names.id)) ?? {};
    const client = create({ ...shared, endpoint, region, userAgentAppId: "ballast" });
    client.middlewareStack.use(applyPolicy(names, this.#policy));
    return client;
  }
}
