// What holds up the replacement of a load balancer or a target group.
import { expect } from "vitest";
import { ingress } from "../../support/sources.ts";
import { annotation, aws, groups, isPublic, open, served, spoilNewGroups } from "./served-stack.ts";
import { stackRemedy } from "./stacks.ts";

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
