// What lets a test of traffic run in seconds.
import { gateInjectionLabel } from "../../../sandbox/webhook.ts";

export const quickTimings = {
  instanceBootMs: 100,
  instanceShutdownMs: 100,
  loadBalancerProvisionMs: 0,
  interfaceLingerMs: 100,
  targetInitialMs: 300,
  targetDrainMs: 300,
};

export const balancerFlags = [
  "--aws-api-throttle=Elastic Load Balancing v2:.*=1000:1000,EC2:.*=1000:1000",
  "--enable-shield=false",
  "--targetgroupbinding-requeue-duration=1s",
];

/** The fast profile has no propagation, so there a pod must outlast its whole drain. */
export const optedIn = {
  namespaceLabels: { [gateInjectionLabel]: "enabled" },
  podAnnotations: { "ballast/pre-stop": "true" },
  deregistrationDelaySeconds: 45,
};
