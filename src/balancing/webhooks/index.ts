import { resolve } from "node:path";
import { credentialsFromFiles } from "../../admission/certificate.ts";
import { CertificateRotator } from "../../admission/rotator.ts";
import { type AdmissionRoutes, serveAdmission } from "../../admission/server.ts";
import { seconds } from "../../common/clock.ts";
import { UserError } from "../../common/errors.ts";
import type { LeaderContext } from "../../runtime/controller.ts";
import type { BalancingSettings } from "../model/flags.ts";
import type { BalancingDeps } from "../stacks/deps.ts";
import type { Targets } from "../targets/index.ts";
import { defaultServiceClass, validationWarnings } from "./decide/answers.ts";
import { countingFailures } from "./metrics.ts";
import { MissedAdmissionReporter } from "./missed-admissions.ts";

interface Webhooks {
  /** Starts the server. Having no certificate yet holds up readiness, but not the work on load balancers. */
  serve(): Promise<void>;
  /** Why this replica cannot answer the API server. */
  obstacle(): string | undefined;
  lead(leader: LeaderContext): Promise<void>;
}

export function checkWebhookFlags(flag: BalancingSettings["flag"]): void {
  if (flag("webhook-cert-secret") && !flag("webhook-configuration")) {
    throw new UserError("--webhook-cert-secret needs --webhook-configuration, to know whose caBundle to keep.");
  }
  if (flag("webhook-cert-validity") < seconds(10)) {
    throw new UserError("--webhook-cert-validity leaves no time to renew. Write 10s or more, as in 8760h.");
  }
}

/** Declares the caches that the webhooks need beyond the controller's own. */
export function openWebhooks(deps: BalancingDeps, targets: Targets): Webhooks {
  const { context, settings, objects } = deps;
  const { flag } = settings;
  if (flag("webhook-bind-port") === 0 || context.options("dry-run")) {
    return { serve: async () => {}, obstacle: () => undefined, lead: async () => {} };
  }
  const [secret, configuration] = [flag("webhook-cert-secret"), flag("webhook-configuration")];
  const clientCa = flag("kube-ca-pem-filepath") || undefined;
  const validityMs = flag("webhook-cert-validity");
  const rotator =
    secret && configuration
      ? new CertificateRotator(context, { secret, configuration, validityMs, clientCa })
      : undefined;
  const misses = configuration ? new MissedAdmissionReporter(deps, targets.deps.caches, configuration) : undefined;
  const files = {
    certificate: resolve(flag("webhook-cert-dir"), flag("webhook-cert-file")),
    key: resolve(flag("webhook-cert-dir"), flag("webhook-key-file")),
    clientCa,
  };
  const routes: AdmissionRoutes = {
    "/mutate-v1-pod": (request) => targets.admitPod(request),
    "/mutate-v1-service": (request) => defaultServiceClass(request, settings),
    "/validate-v1-service": (request) => validationWarnings(request, objects.view, settings),
    "/validate-networking-v1-ingress": (request) => validationWarnings(request, objects.view, settings),
  };
  return {
    serve() {
      targets.prepareForPods();
      return serveAdmission(context, {
        address: { host: flag("webhook-bind-address"), port: flag("webhook-bind-port") },
        credentials: rotator ?? credentialsFromFiles(context, files),
        routes: countingFailures(routes, context.metrics),
      });
    },
    obstacle: () => rotator?.obstacle,
    lead: async (leader) => misses?.lead(leader),
  };
}
