import { expect } from "vitest";
import { gateways } from "../../../src/api/gateway.ts";
import { eventually, type Space, type World } from "../../support/world.ts";

const apiVersion = "gateway.networking.k8s.io/v1";

export const ownClass = {
  apiVersion,
  kind: "GatewayClass",
  metadata: { name: "ballast" },
  spec: { controllerName: "ballast/gateway" },
};

export const edge = {
  apiVersion,
  kind: "Gateway",
  metadata: { name: "edge" },
  spec: { gatewayClassName: "ballast", listeners: [{ name: "http", protocol: "HTTP", port: 80 }] },
};

/** Sends `/NAME` to the Service of that name. */
export function routeTo(name: string, namespace?: string) {
  const rules = [{ matches: [{ path: { value: `/${name}` } }], backendRefs: [{ name, namespace, port: 80 }] }];
  return { apiVersion, kind: "HTTPRoute", metadata: { name }, spec: { parentRefs: [{ name: "edge" }], rules } };
}

export function grantTo({ name: namespace }: Space) {
  const from = [{ group: "gateway.networking.k8s.io", kind: "HTTPRoute", namespace }];
  return {
    apiVersion,
    kind: "ReferenceGrant",
    metadata: { name: "routes" },
    spec: { from, to: [{ group: "", kind: "Service" }] },
  };
}

export function addressOf(space: Space): Promise<string> {
  return eventually(async () => {
    const [address] = (await space.get(gateways, "edge")).status?.addresses ?? [];
    return address?.value ?? expect.fail("The Gateway has no address.");
  });
}

/** How many healthy targets take the request, or else its status code. */
export function answerOf({ aws }: World, loadBalancer: string, path: string): number | string | undefined {
  const { action, targetGroups = [] } = aws.elb.route({ loadBalancer, port: 80, path }) ?? {};
  if (!action || action.FixedResponseConfig) return action?.FixedResponseConfig.StatusCode;
  return targetGroups.flatMap(({ targets }) => targets).filter(({ state }) => state === "healthy").length;
}
