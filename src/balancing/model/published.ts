import type { LiveStack } from "./live.ts";
import type { Member } from "./objects.ts";

/** The hostnames in the members' status. */
export function publishedHostnames(members: readonly Member[]): Set<string | undefined> {
  return new Set(members.flatMap(({ addresses }) => addresses.map(({ hostname }) => hostname)));
}

/** Whether the member's status names a load balancer of this stack. */
export function isPublishedOn({ balancers }: LiveStack, member: Member): boolean {
  const published = publishedHostnames([member]);
  return balancers.some(({ dnsName }) => published.has(dnsName));
}
