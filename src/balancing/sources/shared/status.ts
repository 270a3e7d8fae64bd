import type { Resource } from "../../../api/resources.ts";
import { sameValue } from "../../../common/digest.ts";
import type { PublishedAddress } from "../../model/objects.ts";
import type { MemberAddresses, ObjectWrite, StackWrites } from "../../model/status.ts";

const comparable = (list: readonly PublishedAddress[]): unknown =>
  list.map(({ hostname, ports = [] }) => [
    hostname,
    ports.map(({ port, protocol }) => `${port}${protocol ?? ""}`).sort(),
  ]);

/** For the kinds whose whole status is the addresses in `status.loadBalancer.ingress`. */
export function loadBalancerStatus(resource: Resource, members: readonly MemberAddresses[]): StackWrites {
  const writes = members
    .filter(({ member, addresses }) => !sameValue(comparable(addresses), comparable(member.addresses)))
    .map(
      ({ member, addresses }): ObjectWrite => ({
        resource,
        object: member,
        subresource: "status",
        patch: { status: { loadBalancer: { ingress: addresses } } },
      }),
    );
  return { writes };
}
