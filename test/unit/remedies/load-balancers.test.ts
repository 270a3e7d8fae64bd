// What holds up an edit. The remedies that print a kubectl command are in test/e2e-long/remedies.
import { expect } from "vitest";
import { pasteAll } from "../../support/remedies/index.ts";
import { path } from "../../support/sources.ts";
import { annotation, served, servesApi, spoilNewGroups, toApi } from "./served-stack.ts";
import { stackRemedy } from "./stacks.ts";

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
