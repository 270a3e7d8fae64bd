// What others changed in AWS.
import { expect } from "vitest";
import { paste, pasteAll } from "../../support/remedies/index.ts";
import { aws, groups, served } from "./served-stack.ts";
import { type Stacks, stackRemedy } from "./stacks.ts";

async function drifted(s: Stacks, flags = {}) {
  s.restart(flags);
  await served(s, { "healthcheck-path": "/up" });
  const setPath = (to: string) =>
    aws(s, `elbv2 modify-target-group --target-group-arn ${groups(s)[0].arn} --health-check-path ${to}`);
  await setPath("/other");
  return { setPath, works: () => expect(JSON.stringify(groups(s))).toContain('"/up"') };
}

stackRemedy("DriftDetected", "undo the change", async (s) => {
  const { setPath, works } = await drifted(s, { "drift-repair": "report" });
  return { says: /Undo it in AWS/, follow: () => setPath("/up"), works };
});

stackRemedy("DriftDetected", "edit the object", async (s) => {
  const { works } = await drifted(s, { "drift-repair": "report" });
  return { says: /edit the object/, follow: () => s.site({ "healthcheck-path": "/up", tags: "a=b" }), works };
});

stackRemedy("DriftDetected", "run with the flag", async (s) => {
  const { works } = await drifted(s, { "drift-repair": "report" });
  return {
    says: /run Ballast with --([\w-]+)=(\w+)/,
    follow: ({ named: [flag, value] }) => s.restart({ [flag]: value }),
    works,
  };
});

stackRemedy("DriftRepaired", "make the change on the object", async (s) => {
  const { setPath } = await drifted(s);
  return {
    printed: (code) => s.announced(code),
    says: /make it on this object/,
    async follow() {
      await setPath("/other");
      s.site({ "healthcheck-path": "/other" });
    },
    works: () => expect(JSON.stringify(groups(s))).toContain('"/other"'),
  };
});

stackRemedy("ForeignRule", "delete the rules that the command lists", async (s) => {
  s.edge({ "ip-address-type": "dualstack" });
  await s.settle();
  const [{ arn: ListenerArn }] = s.aws.elb.listeners.values();
  const other = s.aws.elb.addTargetGroup({ Name: "other", VpcId: s.network.vpc.id, Port: 80, Protocol: "TCP" });
  const Conditions = [{ Field: "source-ip", SourceIpConfig: { IpAddressType: "ipv6" } }];
  s.aws.elb.addRule({
    ListenerArn,
    Priority: 10,
    Conditions,
    Actions: [{ Type: "forward", TargetGroupArn: other.arn }],
  });
  return {
    says: /delete them in AWS/,
    async follow({ commands: [list] }) {
      const { Rules } = await paste(s, list);
      for (const { RuleArn } of Rules.filter(({ IsDefault }) => !IsDefault))
        await aws(s, `elbv2 delete-rule --rule-arn ${RuleArn}`);
    },
    works: () => expect(s.answer("edge")).toBe("edge:80"),
  };
});

stackRemedy("OwnedElsewhere", "put the tags back", async (s) => {
  await served(s);
  const [group] = groups(s);
  for (const key of ["elbv2.k8s.aws/cluster", "ingress.k8s.aws/stack"]) delete group.tags[key];
  return {
    says: /Put back its tags (\S+)=(\S+) and (\S+)=(\S+)\.$/,
    follow: ({ named: [a, b, c, d] }) => Object.assign(group.tags, { [a]: b, [c]: d }),
    works: () => expect(groups(s)).toEqual([group]),
  };
});

stackRemedy("UnidentifiedResource", "put a load balancer's tag back", async (s) => {
  delete (await served(s)).tags["ingress.k8s.aws/resource"];
  return { says: /put that tag back/, follow: pasteAll(s) };
});

stackRemedy("UnidentifiedResource", "put a target group's tag back", async (s) => {
  await served(s);
  const [group] = groups(s);
  delete group.tags["ingress.k8s.aws/resource"];
  const known = { NAMESPACE: "shop", INGRESS: "site", SERVICE: "web", PORT: "80" };
  return {
    says: /has no (\S+) tag.* Its value was (\S+)\.$/,
    follow: ({ named: [key, form] }) =>
      Object.assign(group.tags, { [key]: form.replace(/[A-Z]+/g, (word) => known[word]) }),
    works: () => expect(groups(s)).toEqual([group]),
  };
});

stackRemedy("OwnedElsewhere", "start anew under another cluster name", async (s) => {
  const { dnsName } = await served(s);
  for (const { tags } of s.network.privateSubnets) tags["kubernetes.io/cluster/restored"] = "shared";
  s.restart({}, "restored");
  return {
    says: /kubectl delete targetgroupbinding -n (\S+) (\S+)$/,
    follow: ({ named: [namespace, name] }) => s.cluster.remove("TargetGroupBinding", { namespace, name }),
    works: () => expect([s.answer(), s.addressOf("site") === dnsName]).toEqual(["site-web:80", false]),
  };
});

stackRemedy("ForeignListenerRemoved", "keep such listeners", async (s) => {
  const { arn: LoadBalancerArn } = await served(s);
  const DefaultActions = [{ Type: "fixed-response", FixedResponseConfig: { StatusCode: "418" } }];
  const add = () => s.aws.elb.addListener({ LoadBalancerArn, Port: 81, Protocol: "HTTP", DefaultActions });
  add();
  return {
    printed: (code) => s.announced(code),
    says: /(ballast\/\S+)=(true)/,
    async follow({ named: [key, value] }) {
      s.site({ [key]: value });
      await s.settle();
      add();
    },
    works: () => expect(s.answer("site", { port: 81 })).toBe("418"),
  };
});
