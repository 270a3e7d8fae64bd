import type * as sdk from "@aws-sdk/client-elastic-load-balancing-v2";
import { targetsOf } from "./health.ts";
import { createListener } from "./listeners.ts";
import { createLoadBalancer } from "./load-balancers.ts";
import { Registry } from "./registry.ts";
import { type Route, type RouteRequest, route, routes } from "./route.ts";
import { createRule } from "./rules.ts";
import type { Listener, LoadBalancer, Rule, Target, TargetGroup, TrustStore } from "./state.ts";
import { createTargetGroup } from "./target-groups.ts";
import { registerTargets } from "./targets.ts";
import { createTrustStore } from "./trust-stores.ts";

const checkEveryMs = 1000;

/**
 * One account's load balancing. The `add…` methods are for test set-up: they are checked like calls, but not recorded.
 */
export class Elb extends Registry {
  #checkedAt = Number.NEGATIVE_INFINITY;

  /** Thresholds count from the first check that differs, whether or not anybody reads the result. */
  checkHealth(): void {
    const now = this.world.now();
    if (this.world.timings.healthCheckIntervalMs === 0 || now - this.#checkedAt < checkEveryMs) return;
    this.#checkedAt = now;
    for (const group of this.targetGroups.values()) targetsOf(this, group);
  }

  addLoadBalancer(input: sdk.CreateLoadBalancerInput): LoadBalancer {
    return createLoadBalancer(this, input);
  }

  addListener(input: sdk.CreateListenerInput): Listener {
    return createListener(this, input);
  }

  addRule(input: sdk.CreateRuleInput): Rule {
    return createRule(this, input);
  }

  addTargetGroup(input: sdk.CreateTargetGroupInput): TargetGroup {
    return createTargetGroup(this, input);
  }

  addTargets(input: sdk.RegisterTargetsInput): void {
    registerTargets(this, input);
  }

  addTrustStore(name: string): TrustStore {
    return createTrustStore(this, { Name: name });
  }

  /** With their health as of now. Draining targets are included. */
  targetsOf(targetGroupArn: string): Target[] {
    return targetsOf(this, this.targetGroup(targetGroupArn));
  }

  /** Under the configuration that the API shows, or showed `behindMs` ago. No traffic is sent. */
  route(request: RouteRequest, behindMs?: number): Route | undefined {
    return route(this, request, behindMs);
  }

  /** Under every configuration that a node of the load balancer may be using, newest first. */
  routes(request: RouteRequest): (Route | undefined)[] {
    return routes(this, request);
  }
}
