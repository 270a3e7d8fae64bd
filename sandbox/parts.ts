import type { Clock } from "../src/common/clock.ts";
import type { KubeClient } from "../src/kube/client.ts";
import type { SimulatedAws } from "./aws/index.ts";
import type { ControlPlane } from "./cluster/index.ts";
import type { Kubelets } from "./kubelets/index.ts";
import type { ClusterNetwork } from "./network.ts";
import type { TimeScale } from "./time/scaled-clock.ts";
import type { PodWebhook } from "./webhook.ts";

/** What runs in a sandbox, apart from the controller. */
export interface SandboxParts {
  readonly clusterName: string;
  readonly cluster: ControlPlane;
  /** With every permission. */
  readonly kube: KubeClient;
  readonly aws: SimulatedAws;
  readonly timeScale: TimeScale;
  /** The time of the simulated AWS and of the controller. */
  readonly clock: Clock;
  readonly network: ClusterNetwork;
  readonly kubelets: Kubelets;
  readonly webhook: PodWebhook | undefined;
  /** Points a program at this cluster and this AWS, and at nothing else. */
  readonly env: Readonly<Record<string, string>>;
}
