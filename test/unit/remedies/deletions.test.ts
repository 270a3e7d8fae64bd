// What holds up a deletion.
import { expect } from "vitest";
import { pasteAll } from "../../support/remedies/index.ts";
import { annotation, aws, groups, isGone, served, toApi } from "./served-stack.ts";
import { type Stacks, stackRemedy } from "./stacks.ts";

stackRemedy("DeletionHeld", "give the load balancer up, after a move to a class that nothing defines", async (s) => {
  await served(s);
  const moved = { "kubernetes.io/ingress.class": "nginx" };
  s.site(moved);
  return {
    says: annotation,
    follow: ({ named: [key, value] }) => s.site({ ...moved, [key]: value }),
    works: () => expect(s.balancers()).toEqual([]),
  };
});

stackRemedy("DeletionProtected", "turn it off on the object that is being deleted", async (s) => {
  await served(s, { "load-balancer-attributes": "deletion_protection.enabled=true" });
  s.remove();
  return {
    says: /put (\S+) in this object's load balancer attributes/,
    follow({ named: [attribute] }) {
      s.site({ "load-balancer-attributes": attribute });
      s.remove();
    },
    works: isGone(s),
  };
});

stackRemedy("Draining", "wait", async (s) => {
  s.restart({ "min-target-group-drain-time": "5m" });
  await served(s);
  s.site({}, toApi);
  return {
    isWait: true,
    says: /two minutes after|have passed/,
    follow: () => s.clock.advance(300_000),
    works: () => expect(groups(s)).toHaveLength(1),
  };
});

async function orphaned(s: Stacks) {
  const { arn } = await served(s);
  s.cluster.remove("Ingress", { namespace: "shop", name: "site" });
  return arn;
}

stackRemedy("OrphanedResources", "create the object again", async (s) => {
  const arn = await orphaned(s);
  return {
    says: /Create the object again/,
    follow: () => s.site(),
    works: () => expect(s.balancers()).toMatchObject([{ arn, dnsName: s.addressOf("site") }]),
  };
});

stackRemedy("OrphanedResources", "run with the flag", async (s) => {
  await orphaned(s);
  return {
    says: /run Ballast with --([\w-]+)/,
    follow: ({ named: [flag] }) => s.restart({ [flag]: "true" }),
    works: isGone(s),
  };
});

stackRemedy("SecurityGroupInUse", "revoke the rules, of every group that has one", async (s) => {
  const [managed] = (await served(s)).securityGroupIds;
  for (const [name, rule] of [
    ["database", '"IpProtocol":"tcp","FromPort":5432,"ToPort":5432'],
    ["cache", '"IpProtocol":"-1"'],
  ]) {
    const { id } = s.aws.ec2.addSecurityGroup({ vpcId: s.network.vpc.id, name });
    const permissions = `[{${rule},"UserIdGroupPairs":[{"GroupId":"${managed}","Description":"by hand"}]}]`;
    await aws(s, `ec2 authorize-security-group-ingress --group-id ${id} --ip-permissions '${permissions}'`);
  }
  s.remove();
  return { says: /Revoke that rule/, follow: pasteAll(s), works: isGone(s) };
});

stackRemedy("DeletionHeld", "give up the load balancer of a Service that has lost its annotation", async (s) => {
  const spec = { loadBalancerClass: undefined };
  s.edge({ type: "external" }, { spec });
  await s.settle();
  s.edge({}, { spec });
  return {
    says: annotation,
    follow: ({ named: [key, value] }) => s.edge({ [key]: value }, { spec }),
    works: () => expect(s.balancers()).toEqual([]),
  };
});
