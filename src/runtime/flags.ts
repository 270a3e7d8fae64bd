import { rateLimits } from "../aws/rate-limit.ts";
import { controllerNames } from "../settings/controllers.ts";
import { type Flag, flag, listFlag, optionalFlag, pairsFlag, type ReaderOf } from "../settings/flags.ts";
import { boolean, choice, decimal, integer, interval, listOf, text } from "../settings/parsers.ts";

/** The flags that both controllers share. */
export const commonFlags = {
  controllers: listFlag(listOf(choice(...controllerNames)), controllerNames.join(","), "The controllers to run."),
  "cluster-name": optionalFlag(text, "The cluster's name, as in its tags. Load balancers need it."),
  "dry-run": flag(boolean, "false", "Log what would change. Take no Lease, and write nothing anywhere."),
  paused: flag(boolean, "false", "Hold every change in AWS but for the targets of existing groups."),
  "feature-gates": pairsFlag("Optional behaviour, as NAME=true or NAME=false."),
  "log-level": optionalFlag(choice("debug", "info", "warn", "error"), "How much is logged. Otherwise info."),
  v: flag(integer(0), "0", "5 or more logs at debug."),
  "lag-sample-interval": flag(
    interval,
    "50ms",
    "How often event-loop lag is sampled. A stall may read this much too short.",
  ),

  kubeconfig: optionalFlag(text, "Otherwise KUBECONFIG, the pod's ServiceAccount, or ~/.kube/config."),
  context: optionalFlag(text, "The kubeconfig's context to use."),
  "kube-client-qps": optionalFlag(decimal(0), "Limit requests to Kubernetes, but for Leases. Otherwise unlimited."),
  "kube-client-burst": flag(integer(1), "10", "The burst allowed under `--kube-client-qps`."),

  "aws-region": optionalFlag(text, "Otherwise AWS_REGION, the AWS profile, the nodes, or instance metadata."),
  "aws-max-retries": optionalFlag(integer(0, 100), "Retries of one call before the work is queued again. Otherwise 3."),
  "aws-api-endpoints": pairsFlag("An endpoint for each service ID, as in EC2=https://ec2.example."),
  "cloud-config": optionalFlag(
    { ...text, type: "file" },
    "Further endpoints, in the Cluster Autoscaler's `ServiceOverride` sections. `--aws-api-endpoints` wins.",
  ),
  "aws-api-throttle": listFlag(rateLimits, "", "Rate limits that replace the defaults of the services they name."),
} satisfies Record<string, Flag<unknown>>;

export type CommonOptions = ReaderOf<typeof commonFlags>;
