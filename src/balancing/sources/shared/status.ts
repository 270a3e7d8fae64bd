import { sameValue } from "../../../common/digest.ts";
import type { Member, PublishedAddress } from "../../model/objects.ts";

/** For the kinds whose addresses are in `status.loadBalancer.ingress`. */
export function loadBalancerStatusPatch(object: Member, addresses: readonly PublishedAddress[]): object | undefined {
  const comparable = (list: readonly PublishedAddress[]): unknown =>
    list.map(({ hostname, ports = [] }) => [
      hostname,
      ports.map(({ port, protocol }) => `${port}${protocol ?? ""}`).sort(),
    ]);
  if (sameValue(comparable(addresses), comparable(object.addresses))) return undefined;
  return { status: { loadBalancer: { ingress: addresses } } };
}
