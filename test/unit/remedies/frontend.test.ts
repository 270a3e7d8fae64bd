// The remedies for a frontend network load balancer, most of whose annotations are not the ALB's.
import { expect } from "vitest";
import { type Stacks, stackRemedy } from "./stacks.ts";

const front = { "enable-frontend-nlb": "true" };
const open = { ...front, "frontend-nlb-scheme": "internet-facing" };
const schemes = (s: Stacks) => Object.fromEntries(s.balancers().map(({ type, scheme }) => [type, scheme]));
const onlyFrontIsPublic = (s: Stacks) => () =>
  expect(schemes(s)).toEqual({ application: "internal", network: "internet-facing" });

stackRemedy("InvalidAnnotation", "state the scheme that a frontend's Elastic IPs need", (s) => {
  const addressed = {
    ...front,
    "frontend-nlb-eip-allocations": s.network.publicSubnets.map(() => s.aws.ec2.addElasticIp().id).join(),
  };
  s.site(addressed);
  return {
    says: /State the (\S+) (\S+),/,
    follow: ({ named: [key, scheme] }) => s.site({ ...addressed, [key]: scheme }),
    works: onlyFrontIsPublic(s),
  };
});

stackRemedy("NoUsableSubnets", "name a frontend's subnets", (s) => {
  const { publicSubnets } = s.network;
  for (const { tags } of publicSubnets) {
    delete tags["kubernetes.io/cluster/demo"];
    tags["kubernetes.io/cluster/other"] = "owned";
  }
  s.site(open);
  return {
    says: /Name subnets in the (\S+) annotation/,
    follow: ({ named: [key] }) => s.site({ ...open, [key]: publicSubnets.map(({ id }) => id).join() }),
    works: onlyFrontIsPublic(s),
  };
});

stackRemedy("ReplacementHeld", "state a frontend's scheme that was a default", async (s) => {
  s.site(open);
  await s.settle();
  s.site(front);
  return {
    says: /Set the (\S+) annotation to (\S+) to keep it/,
    follow: ({ named: [key, scheme] }) => s.site({ ...front, [key]: scheme }),
    works: onlyFrontIsPublic(s),
  };
});

stackRemedy("DeletionProtected", "turn it off for a frontend that is no longer wanted", async (s) => {
  s.site({ ...front, "frontend-nlb-attributes": "deletion_protection.enabled=true" });
  await s.settle();
  s.site();
  return {
    says: /put (\S+) in this object's (.*)\.$/,
    follow: ({ named: [attribute, key] }) => s.site({ [key.replaceAll(" ", "-")]: attribute }),
    works: () => expect(schemes(s)).toEqual({ application: "internal" }),
  };
});

stackRemedy("IneffectiveAnnotation", "listen on the port that a frontend's mapping names", (s) => {
  const mapped = { ...front, "frontend-nlb-listener-port-mapping": "80=80,81=8080" };
  s.site(mapped);
  return {
    says: /does not listen on port (\d+),.* Correct it, or (\S+)\./,
    follow: ({ named: [port, key] }) => s.site({ ...mapped, [key]: `[{"HTTP": 80}, {"HTTP": ${port}}]` }),
    works: () => expect([...s.aws.elb.listeners.values()].map(({ port }) => port)).toContain(81),
  };
});

stackRemedy("ChangeHeld", "fix an invalid member that may own a frontend's port", async (s) => {
  const shared = { ...front, "group.name": "edge" };
  const admin = (annotations = {}) =>
    s.site({ ...shared, "listen-ports": '[{"HTTP": 81}]', ...annotations }, { name: "admin" });
  s.site(shared);
  admin();
  await s.settle();
  for (const { metadata } of s.cluster.all("ConfigMap")) s.cluster.remove("ConfigMap", metadata);
  for (const group of s.aws.elb.targetGroups.values()) if (group.targetType === "alb") group.registrations.clear();
  admin({ "healthcheck-path": "up" });
  s.restart();
  return {
    says: /may be an invalid member's.* Fix or remove the invalid member/,
    follow: () => admin({ "healthcheck-path": "/up" }),
    works: () => expect(s.answer("admin", { port: 81 })).toBe("admin-web:80"),
  };
});
