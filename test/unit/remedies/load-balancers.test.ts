// What holds up a load balancer. The remedies that print a kubectl command are in test/e2e-long/remedies.
import { expect } from "vitest";
import { paste, pasteAll } from "../../support/remedies/index.ts";
import { ingress, path } from "../../support/sources.ts";
import { type Stacks, stackRemedy } from "./stacks.ts";

const open = { scheme: "internet-facing" };
const toApi = { paths: [path("/", "api:80")] };
const groups = (s: Stacks) => [...s.aws.elb.targetGroups.values()];
const aws = (s: Stacks, line: string) => paste(s, `aws ${line} --region ${s.aws.region}`);
const servesApi = (s: Stacks) => () => expect(s.answer()).toBe("site-api:80");
const isGone = (s: Stacks) => () =>
  expect([s.objectOf("Ingress", "site"), s.balancers(), groups(s)]).toEqual([undefined, [], []]);
const isPublic = (s: Stacks) => () => expect(s.balancers()).toMatchObject([{ ...open, dnsName: s.addressOf("site") }]);
const annotation = /annotate (?:this object|it) with (\S+)=(true)/i;

async function served(s: Stacks, annotations = {}) {
  s.site(annotations);
  await s.settle();
  return s.balancers()[0];
}

/** Target groups that are made from now on have no healthy target. */
function spoilNewGroups(s: Stacks) {
  const old = groups(s).map(({ arn }) => arn);
  s.setHealth((arn) => old.includes(arn));
}

stackRemedy("BackendNotHealthy", "make the new backend healthy", async (s) => {
  await served(s);
  spoilNewGroups(s);
  s.site({}, toApi);
  return { says: /Check its pods and health check/, follow: () => s.setHealth(() => true), works: servesApi(s) };
});

stackRemedy("BackendNotHealthy", "switch regardless", async (s) => {
  await served(s);
  spoilNewGroups(s);
  s.site({}, toApi);
  return {
    says: annotation,
    follow: ({ named: [key, value] }) => s.site({ [key]: value }, toApi),
    works: servesApi(s),
  };
});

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

stackRemedy("FailedDeployModel", "allow the action that AWS names, which is not the call's own", (s) => {
  const most = { Effect: "Allow", NotAction: "elasticloadbalancing:AddTags", Resource: "*" };
  s.aws.iam.setPolicy("ballast", { Statement: [most] });
  s.site();
  return {
    says: /Allow (\S+) in the IAM policy/,
    follow: ({ named: Action }) =>
      s.aws.iam.setPolicy("ballast", { Statement: [most, { Effect: "Allow", Action, Resource: "*" }] }),
  };
});

stackRemedy("FailedDeployModel", "raise the quota", (s) => {
  s.aws.quotas.applicationLoadBalancers = 0;
  s.site();
  return {
    says: /raise the quota behind TooManyLoadBalancers/,
    follow: () => Object.assign(s.aws.quotas, { applicationLoadBalancers: 1 }),
  };
});

stackRemedy("FailedDeployModel", "use fewer, of a quota that is fixed", (s) => {
  s.aws.quotas.targetGroupsPerLoadBalancer = 1;
  s.site({}, { paths: [path("/"), path("/api", "api:80")] });
  return { says: /Use fewer, since AWS does not raise/, follow: () => s.site() };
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

stackRemedy("LoadBalancerFailed", "delete the load balancer", async (s) => {
  (await served(s)).failure = "The subnet has no free address.";
  return { says: /: The subnet has no free address\. Fix that, and delete/, follow: pasteAll(s) };
});

stackRemedy("LoadBalancerFailed", "turn deletion protection off first", async (s) => {
  const balancer = await served(s, { "load-balancer-attributes": "deletion_protection.enabled=true" });
  balancer.failure = "The subnet has no free address.";
  return {
    says: /turned its deletion protection off/,
    follow(printed) {
      balancer.attributes["deletion_protection.enabled"] = "false";
      return pasteAll(s)(printed);
    },
  };
});

stackRemedy("NameTaken", "choose another name", (s) => {
  s.aws.elb.addLoadBalancer({
    Name: "front",
    Scheme: "internal",
    Subnets: s.network.privateSubnets.map(({ id }) => id),
  });
  s.site({ "load-balancer-name": "front" });
  return { says: /Choose another name/, follow: () => s.site({ "load-balancer-name": "shop" }) };
});

stackRemedy("NameTaken", "allow the downtime of a move that keeps the name", async (s) => {
  const named = { "load-balancer-name": "front" };
  await served(s, named);
  const moved = { ...named, "group.name": "edge" };
  s.site(moved);
  return { says: annotation, follow: ({ named: [key, value] }) => s.site({ ...moved, [key]: value }) };
});

stackRemedy("NodeRulesPending", "detach the former groups regardless", async (s) => {
  const [first, second] = ["first", "second"].map(s.ownGroup);
  await served(s);
  const [binding] = s.cluster.all("TargetGroupBinding");
  s.cluster.put({ ...binding, metadata: { ...binding.metadata, generation: 1 } });
  const own = { "security-groups": `${first},${second}`, "manage-backend-security-group-rules": "true" };
  s.site(own);
  return {
    says: annotation,
    follow: ({ named: [key, value] }) => s.site({ ...own, [key]: value }),
    works: () => expect(s.balancers()[0].securityGroupIds).toEqual([first, second, expect.any(String)]),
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

stackRemedy("Overlapping", "end a move's overlap at once", async (s) => {
  s.restart({ "replacement-overlap": "24h" });
  await served(s);
  s.site({ "group.name": "edge" });
  return {
    isWait: true,
    says: /at once with the annotation (\S+)=(true)/,
    follow: ({ named: [key, value] }) => s.site({ "group.name": "edge", [key]: value }),
    works: () => expect(s.balancers()).toMatchObject([{ dnsName: s.addressOf("site") }]),
  };
});

stackRemedy("Overlapping", "wait for a replacement's overlap", async (s) => {
  s.restart({ "replacement-overlap": "10m" });
  await served(s);
  s.site(open);
  return {
    isWait: true,
    says: /when --replacement-overlap has passed/,
    follow: () => s.clock.advance(600_000),
    works: isPublic(s),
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

stackRemedy("Propagating", "wait", async (s) => {
  s.restart({ "min-target-group-drain-time": "5m" });
  const { securityGroupIds } = await served(s, { "inbound-cidrs": "203.0.113.0/24" });
  s.site({}, { paths: [path("/new")] });
  return {
    isWait: true,
    says: /two minutes after the rules changed/,
    follow: () => s.clock.advance(120_000),
    works: () =>
      expect(JSON.stringify(securityGroupIds.map((id) => s.aws.ec2.securityGroups.get(id)))).toContain("0.0.0.0/0"),
  };
});

stackRemedy("Provisioning", "wait for AWS", (s) => {
  s.aws.timings.loadBalancerProvisionMs = 86_400_000;
  const { arn } = s.aws.waf.addWebAcl("edge");
  s.site({ "wafv2-acl-arn": arn });
  return {
    says: /Look at its state/,
    follow: () => Object.assign(s.balancers()[0], { activeAt: 0 }),
    works: () => expect([...s.aws.waf.associations.values()]).toEqual([arn]),
  };
});

stackRemedy("ReplacementHeld", "state the scheme that was a default", async (s) => {
  await served(s, open);
  s.site();
  return {
    says: /Set the scheme annotation to (\S+) to keep it/,
    follow: ({ named: [scheme] }) => s.site({ scheme }),
    works: isPublic(s),
  };
});

stackRemedy("ReplacementHeld", "allow the downtime that a fixed name needs", async (s) => {
  const named = { "load-balancer-name": "front" };
  await served(s, named);
  s.site({ ...named, ...open });
  return {
    says: annotation,
    follow: ({ named: [key, value] }) => s.site({ ...named, ...open, [key]: value }),
    works: isPublic(s),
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

stackRemedy("SuccessorNotReady", "make the new load balancer's targets healthy", async (s) => {
  await served(s);
  spoilNewGroups(s);
  s.site(open);
  return { says: /Check the pods and health checks/, follow: () => s.setHealth(() => true), works: isPublic(s) };
});

stackRemedy("SuccessorNotReady", "publish it regardless", async (s) => {
  await served(s);
  spoilNewGroups(s);
  s.site(open);
  return {
    says: annotation,
    follow: ({ named: [key, value] }) => s.site({ ...open, [key]: value }),
    works: isPublic(s),
  };
});

stackRemedy("Tagging", "wait", async (s) => {
  const paths = Array.from({ length: 18 }, (_, index) => path(`/${index}`));
  s.site({}, { paths });
  await s.settle();
  s.site({ tags: "team=shop" }, { paths });
  return {
    isWait: true,
    says: /The rest follow/,
    follow: () => s.round(),
    works: () => expect([...s.aws.elb.rules.values()].filter(({ tags }) => tags.team)).toHaveLength(18),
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

stackRemedy("WebAclNotAttached", "fix what the other Warning names", (s) => {
  const fault = s.aws.faults.inject({ operation: "AssociateWebACL", effect: "deny" });
  s.site({ "wafv2-acl-arn": s.aws.waf.addWebAcl("edge").arn });
  return {
    says: /Fix what this object's other Warning names/,
    follow() {
      expect(JSON.stringify(s.failures())).toContain("Allow wafv2:AssociateWebACL");
      fault.remove();
    },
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

stackRemedy("NameTaken", "put back the tags of a target group that has lost them and its binding", async (s) => {
  await served(s);
  const [group] = groups(s);
  const tags = { ...group.tags };
  delete group.tags["ingress.k8s.aws/stack"];
  s.cluster.remove("TargetGroupBinding", s.cluster.all("TargetGroupBinding")[0].metadata);
  s.restart();
  return { says: /put back its ownership tags/, follow: () => Object.assign(group.tags, tags) };
});

stackRemedy("ReplacementHeld", "turn off what the new load balancer would inherit", async (s) => {
  s.aws.acm.addCertificate({ domains: ["site.example.com"] });
  const named = { "load-balancer-name": "front", "listen-ports": '[{"HTTPS": 443}]' };
  const { arn } = await served(s, named);
  s.aws.waf.associations.set(arn, s.aws.waf.addWebAcl("edge").arn);
  const [listener] = s.aws.elb.listeners.values();
  await aws(s, `elbv2 modify-listener --listener-arn ${listener.arn} --mutual-authentication Mode=passthrough`);
  const edited = { ...named, ...open, "ballast/allow-downtime": "true" };
  s.restart();
  s.site(edited);
  return {
    says: /Set (\S+) to arn:\S+, or to (none)\. Set (\S+) to what the new one should have, or to (\S+)\.$/,
    follow: ({ named: [acl, none, tls, off] }) => s.site({ ...edited, [acl]: none, [tls]: off }),
    works: isPublic(s),
  };
});

stackRemedy("ReplacementHeld", "state the target type that a default has changed", async (s) => {
  s.put(ingress("site"));
  await s.settle();
  s.restart({ "default-target-type": "ip" });
  return {
    says: /Set the target type annotation to \w+ to keep it, or to (\w+)/,
    follow: ({ named: [type] }) => s.site({ "target-type": type }),
    works: () => expect(groups(s)).toMatchObject([{ targetType: "ip" }]),
  };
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

stackRemedy("ReplacementHeld", "let an NLB with mutual TLS overlap with its successor", async (s) => {
  const tls = { "ssl-cert": s.aws.acm.addCertificate({ domains: ["edge.example.com"] }).arn };
  s.edge({ ...tls, name: "front" });
  await s.settle();
  const [listener] = s.aws.elb.listeners.values();
  listener.mutualAuthentication = { Mode: "verify", TrustStoreArn: s.aws.elb.addTrustStore("clients").arn };
  const edited = { ...tls, ...open, "ballast/allow-downtime": "true" };
  s.restart();
  s.edge({ ...edited, name: "front" });
  return {
    says: /Let the two overlap, by not giving the new one the name/,
    follow: () => s.edge({ ...edited, name: "public" }),
    works() {
      expect(s.balancers()).toMatchObject([open]);
      expect([...s.aws.elb.listeners.values()]).toMatchObject([{ mutualAuthentication: { Mode: "verify" } }]);
    },
  };
});
