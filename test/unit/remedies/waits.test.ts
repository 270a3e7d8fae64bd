// Waits whose remedy is a promise, and those that end when something else lets go.
import { expect } from "vitest";
import { backend, path } from "../../support/sources.ts";
import { type Stacks, stackRemedy } from "./stacks.ts";

const twoMinutes = (s: Stacks) => () => s.clock.advance(120_000);

stackRemedy("BackendNotHealthy", "wait for a redirect to end", async (s) => {
  s.aws.acm.addCertificate({ domains: ["site.example.com"] });
  const both = { "listen-ports": '[{"HTTP": 80}, {"HTTPS": 443}]' };
  const options = { spec: { defaultBackend: backend("web:80") } };
  s.site({ ...both, "ssl-redirect": "443" }, options);
  await s.settle();
  s.setHealth(() => false);
  s.site(both, options);
  return {
    isWait: true,
    says: /The redirect ends within two minutes in any case/,
    follow: twoMinutes(s),
    works: () => expect(s.answer("site", { host: "other.example.com" })).toBe("site-web:80"),
  };
});

stackRemedy("BackendNotHealthy", "wait for a new rule to take its requests", async (s) => {
  s.site();
  await s.settle();
  const old = [...s.aws.elb.targetGroups.keys()];
  s.setHealth((arn) => old.includes(arn));
  s.site({}, { paths: [path("/"), path("/api", "api:80")] });
  return {
    isWait: true,
    says: /It takes them within two minutes in any case/,
    follow: twoMinutes(s),
    works: () => expect(s.answer("site", { path: "/api" })).toBe("site-api:80"),
  };
});

stackRemedy("Propagating", "wait for the new address to be published", async (s) => {
  s.restart({ "min-target-group-drain-time": "5m" });
  s.site();
  await s.settle();
  const old = s.addressOf("site");
  s.site({ scheme: "internet-facing" });
  return {
    isWait: true,
    says: /The old address stays published .* two minutes after the rules changed/,
    follow: twoMinutes(s),
    works: () => expect([s.answer(), s.addressOf("site") === old]).toEqual(["site-web:80", false]),
  };
});

stackRemedy("Provisioning", "wait for the ALB behind a frontend", (s) => {
  s.aws.timings.loadBalancerProvisionMs = 86_400_000;
  s.site({ "enable-frontend-nlb": "true" });
  return {
    isWait: true,
    says: /the frontend cannot forward to it\. Look at its state/,
    follow() {
      for (const balancer of s.balancers()) balancer.activeAt = 0;
    },
    works() {
      const { arn } = [...s.aws.elb.targetGroups.values()].find(({ targetType }) => targetType === "alb");
      expect(s.aws.elb.targetsOf(arn)).toHaveLength(1);
    },
  };
});

stackRemedy("SuccessorNotReady", "make the targets of a Service that has no status healthy", async (s) => {
  const options = { spec: { type: "NodePort", loadBalancerClass: undefined } };
  s.edge({ type: "external" }, options);
  await s.settle();
  const old = [...s.aws.elb.targetGroups.keys()];
  s.setHealth((arn) => old.includes(arn));
  s.edge({ type: "external", scheme: "internet-facing" }, options);
  return {
    says: /keeps serving, because .* Check the pods and health checks\./,
    follow: () => s.setHealth(() => true),
    works: () => expect(s.balancers()).toMatchObject([{ scheme: "internet-facing" }]),
  };
});

stackRemedy("SecurityGroupInUse", "detach the group from an interface", async (s) => {
  s.site();
  await s.settle();
  const [managed] = s.balancers()[0].securityGroupIds;
  const other = s.aws.ec2.addInterface({ subnetId: s.network.privateSubnets[0].id, groupIds: [managed] });
  s.remove();
  return {
    says: /eni-\w+ use it\..* Detach the group from anything else/,
    follow: () => Object.assign(other, { groupIds: [s.network.nodeSecurityGroup.id] }),
    works: () =>
      expect([s.aws.ec2.securityGroups.has(managed), s.objectOf("Ingress", "site")]).toEqual([false, undefined]),
  };
});

stackRemedy("DeletionHeld", "confirm the deletion of an object whose class no shard serves", async (s) => {
  s.site();
  await s.settle();
  for (const { metadata } of s.cluster.all("ConfigMap")) s.cluster.remove("ConfigMap", metadata);
  const edit = (more = {}) => {
    s.site({ "kubernetes.io/ingress.class": "other", ...more });
    s.remove();
  };
  edit();
  s.restart();
  return {
    says: /If none will, confirm the deletion: kubectl -n shop annotate ingress site .* (ballast\/\S+)=(true)/,
    follow: ({ named: [key, value] }) => edit({ [key]: value }),
    works: () => expect([s.objectOf("Ingress", "site"), s.balancers()]).toEqual([undefined, []]),
  };
});

stackRemedy("DeletionHeld", "wait out a burst of deleted orphans", async (s) => {
  for (const name of ["site", "admin"]) s.site({}, { name });
  await s.settle();
  for (const name of ["site", "admin"]) s.cluster.remove("Ingress", { namespace: "shop", name });
  s.restart({ "delete-orphans": "true", "max-deletion-burst": "1" });
  return {
    says: /or wait ten minutes/,
    follow: () => s.clock.advance(600_000),
    works: () => expect(s.balancers()).toEqual([]),
  };
});

stackRemedy("Draining", "wait for an unbound target group to be deleted", async (s) => {
  s.restart({ "min-target-group-drain-time": "10m" });
  s.site();
  await s.settle();
  s.site({}, { paths: [path("/", "api:80")] });
  return {
    isWait: true,
    says: /--min-target-group-drain-time have passed/,
    follow: () => s.clock.advance(600_000),
    works: () => expect(s.aws.elb.targetGroups.size).toBe(1),
  };
});

stackRemedy("Propagating", "mend what holds up the rules, and so the new security group", async (s) => {
  const own = s.ownGroup("own");
  s.site(
    { "security-groups": own, "manage-backend-security-group-rules": "true" },
    { paths: [path("/old"), path("/")] },
  );
  await s.settle();
  const old = [...s.aws.elb.targetGroups.keys()];
  s.setHealth((arn) => old.includes(arn));
  s.site({}, { paths: [path("/", "api:80")] });
  return {
    isWait: true,
    says: /keeps its former security groups.* whose Warnings say what holds them up/,
    follow: () => s.setHealth(() => true),
    works: () => expect(s.balancers()[0].securityGroupIds).not.toContain(own),
  };
});
