import type { AwsCredentialIdentity } from "@smithy/types";
import { Registry } from "prom-client";
import { type Aws, type AwsOptions, connectAws } from "../aws/connect.ts";
import { type Clock, childAbortController, systemClock } from "../common/clock.ts";
import type { Logger } from "../common/log.ts";
import { type ConnectOptions, connect, type KubeClient } from "../kube/client.ts";
import { sampleNodes } from "../kube/node-sample.ts";
import { Watches } from "../kube/watches.ts";
import type { ControllerContext } from "./controller.ts";
import type { CommonOptions } from "./flags.ts";
import type { Invocation } from "./invocation.ts";

interface ContextOptions {
  readonly log: Logger;
  readonly signal: AbortSignal;
  /** The Kubernetes client refuses every write. AWS is written only by an executor in any case. */
  readonly readOnly: boolean;
  readonly clock?: Clock;
  /** Otherwise the SDK's own chain. */
  readonly credentials?: AwsCredentialIdentity;
}

interface OpenContext extends ControllerContext {
  /** Aborts `signal` and drops every connection. */
  close(): void;
}

export function openKube(
  options: CommonOptions,
  more: Pick<ConnectOptions, "readOnly" | "signal" | "metrics">,
): Promise<KubeClient> {
  return connect({
    ...more,
    kubeconfig: options("kubeconfig"),
    context: options("context"),
    qps: options("kube-client-qps"),
    burst: options("kube-client-burst"),
  });
}

export function openAws(
  options: CommonOptions,
  more: Pick<AwsOptions, "clock" | "metrics" | "credentials" | "nodes">,
): Promise<Aws> {
  return connectAws({
    ...more,
    region: options("aws-region"),
    maxRetries: options("aws-max-retries"),
    endpoints: options("aws-api-endpoints"),
    cloudConfig: options("cloud-config"),
    rateLimits: options("aws-api-throttle"),
  });
}

/** Connects to Kubernetes and AWS. The caller declares its caches, then calls `watches.start(signal)`. */
export async function openContext(
  { given, givenGates, options }: Pick<Invocation, "given" | "givenGates" | "options">,
  { log, signal, readOnly, clock = systemClock, credentials }: ContextOptions,
): Promise<OpenContext> {
  const metrics = new Registry();
  const kube = await openKube(options, { readOnly, signal, metrics });
  const nodes = () => sampleNodes(kube);
  const aws = await openAws(options, { clock, metrics, credentials, nodes }).catch((error: unknown) => {
    kube.close();
    throw error;
  });
  const life = childAbortController(signal);
  return {
    given,
    givenGates,
    options,
    clock,
    log,
    metrics,
    kube,
    aws,
    watches: new Watches({ client: kube, log, metrics }),
    namespace: kube.ownNamespace,
    signal: life.signal,
    close(): void {
      life.abort();
      kube.close();
      aws.close();
    },
  };
}
