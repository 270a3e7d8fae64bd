import { defaultProvider } from "@aws-sdk/credential-provider-node";
import { loadConfig } from "@smithy/core/config";
import type { AwsCredentialIdentity, AwsCredentialIdentityProvider } from "@smithy/types";
import type { Registry } from "prom-client";
import { regionOfNodes } from "../api/provider-id.ts";
import type { Node } from "../api/wire.ts";
import type { Clock } from "../common/clock.ts";
import { messageOf, UserError } from "../common/errors.ts";
import { quote } from "../common/text.ts";
import { AwsClients, type ClientSettings } from "./clients.ts";
import { readCloudConfig } from "./cloud-config.ts";
import { AwsHttpHandler } from "./handler.ts";
import { InstanceMetadata } from "./metadata.ts";
import { AwsMetrics } from "./metrics.ts";
import { type RateLimit, RateLimiter, type Urgency } from "./rate-limit.ts";
import { readEndpoints } from "./services.ts";
import { Throttling } from "./throttling.ts";

export interface Aws {
  readonly region: string;
  readonly metrics: AwsMetrics;
  readonly throttling: Throttling;
  readonly instance: InstanceMetadata;
  /** These refuse to write. */
  readonly reads: AwsClients;
  /** For periodic resyncs: they yield to every other call under the rate limits. */
  readonly backgroundReads: AwsClients;
  /** For the executor, and for taking messages off the interruption queue. */
  writers(mayWrite: () => boolean): AwsClients;
  close(): void;
}

export interface AwsOptions {
  readonly clock: Clock;
  readonly metrics: Registry;
  readonly region?: string;
  /** Some of the cluster's nodes. Read only when nothing names the region. */
  readonly nodes?: () => Promise<readonly Node[]>;
  readonly maxRetries?: number;
  /** By service ID. */
  readonly endpoints?: Readonly<Record<string, string>>;
  /** The path of a file of further endpoints. */
  readonly cloudConfig?: string;
  readonly rateLimits?: readonly RateLimit[];
  /** Otherwise the SDK's own chain. */
  readonly credentials?: AwsCredentialIdentity;
}

async function findRegion({ region: given, nodes }: AwsOptions, instance: InstanceMetadata): Promise<string> {
  const fromProfile = loadConfig<string | undefined>({
    environmentVariableSelector: (env) => env.AWS_REGION || env.AWS_DEFAULT_REGION || undefined,
    configFileSelector: (profile) => profile.region,
    default: undefined,
  });
  const region =
    (given || (await fromProfile()))?.trim() ||
    regionOfNodes((await nodes?.().catch(() => undefined)) ?? []) ||
    (await instance.region().catch((error: unknown) => {
      throw new UserError(
        `No AWS region is set, no node tells it, and ${messageOf(error)}. Pass --aws-region (the chart's value region), or set AWS_REGION.`,
      );
    }));
  if (/^[a-z]+(-[a-z0-9]+)*$/.test(region) && !/-\d+[a-z]$/.test(region)) return region;
  throw new UserError(`${quote(region)} is not an AWS region. Write --aws-region or AWS_REGION as in eu-west-1.`);
}

/** By the variables that EKS injects. The SDK's chain does not pass on why the Pod Identity agent failed. */
function credentialsRemedy(env: NodeJS.ProcessEnv): string {
  if (env.AWS_WEB_IDENTITY_TOKEN_FILE)
    return "Check the route to STS, and that the trust policy of the role in AWS_ROLE_ARN names this ServiceAccount.";
  if (env.AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE)
    return "This pod has a Pod Identity association. Check that the add-on eks-pod-identity-agent runs on its node, and that the role's trust policy allows pods.eks.amazonaws.com both sts:AssumeRole and sts:TagSession.";
  return "In a cluster, give the ServiceAccount a role through IRSA or EKS Pod Identity, and then delete this pod. Elsewhere, set AWS_PROFILE or AWS_ACCESS_KEY_ID.";
}

async function findCredentials(
  clientConfig: Pick<ClientSettings, "region" | "requestHandler">,
  stsEndpoint: string | undefined,
): Promise<AwsCredentialIdentityProvider> {
  // The chain would send SSO's requests to the same endpoint, so it is given only for a web identity.
  const endpoint = process.env.AWS_WEB_IDENTITY_TOKEN_FILE ? stsEndpoint : undefined;
  const provider = defaultProvider({ clientConfig: { ...clientConfig, endpoint } });
  await provider().catch((error: unknown) => {
    const cause = messageOf(error).replace(/\.?(\n.*)?$/s, "");
    throw new UserError(`No AWS credentials: ${cause}. ${credentialsRemedy(process.env)}`);
  });
  return provider;
}

export async function connectAws(options: AwsOptions): Promise<Aws> {
  const named = readEndpoints(options.endpoints ?? {});
  const requestHandler = new AwsHttpHandler(process.env);
  const instance = new InstanceMetadata(process.env);
  const region = await findRegion(options, instance);
  const ofFile = options.cloudConfig ? await readCloudConfig(options.cloudConfig, region) : [];
  const endpoints = new Map([...ofFile, ...named]);
  const credentials =
    options.credentials ?? (await findCredentials({ region, requestHandler }, endpoints.get("sts")?.url));
  const settings: ClientSettings = {
    region,
    credentials,
    requestHandler,
    maxAttempts: options.maxRetries === undefined ? Number(process.env.AWS_MAX_ATTEMPTS) || 4 : options.maxRetries + 1,
    endpoints,
  };
  const limiter = new RateLimiter(options.rateLimits ?? [], options.clock);
  const throttling = new Throttling(options.clock);
  const metrics = new AwsMetrics(options.metrics);
  const clients = (urgency: Urgency, mayWrite: () => boolean): AwsClients =>
    new AwsClients(settings, { limiter, throttling, metrics, urgency, mayWrite });
  return {
    region,
    metrics,
    throttling,
    instance,
    reads: clients("foreground", () => false),
    backgroundReads: clients("background", () => false),
    writers: (mayWrite) => clients("foreground", mayWrite),
    close: () => requestHandler.destroy(),
  };
}
