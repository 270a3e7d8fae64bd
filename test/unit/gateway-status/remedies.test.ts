import { expect } from "vitest";
import { gateway, route } from "../../support/gateways.ts";
import { remedy } from "../../support/remedies/index.ts";
import { configuration, gatewayClass, parameters, startCluster, summary } from "./cluster.ts";

const allowIt = /is forbidden\. Allow this in Ballast's RBAC rules/;

remedy("FailedUpdateStatus", "allow the write", async () => {
  const cluster = await startCluster();
  cluster.refuse(/GatewayClass alb status/);
  return {
    printed: cluster.printed,
    says: allowIt,
    follow: () => cluster.onWrite(),
    works: () => expect(summary(cluster.get("GatewayClass", "alb").status.conditions)).toEqual({ Accepted: "True" }),
  };
});

remedy("FailedAddFinalizer", "allow the write", async () => {
  const cluster = await startCluster();
  cluster.refuse(/GatewayClass alb metadata/);
  return {
    printed: cluster.printed,
    says: allowIt,
    follow: () => cluster.onWrite(),
    works: () =>
      expect(cluster.get("GatewayClass", "alb").metadata.finalizers).toEqual(["gateway.k8s.aws/gatewayclass"]),
  };
});

remedy("FailedRemoveFinalizer", "allow the write", async () => {
  const cluster = await startCluster();
  await cluster.settle();
  cluster.refuse(/GatewayClass alb metadata/);
  cluster.deleteObject("GatewayClass", "alb");
  return {
    printed: cluster.printed,
    says: allowIt,
    follow: () => cluster.onWrite(),
    works: () => expect(cluster.get("GatewayClass", "alb")).toBeUndefined(),
  };
});

remedy("StillInUse", "edit the object that uses it", async () => {
  const cluster = await startCluster();
  await cluster.apply(
    configuration("LoadBalancer", "common"),
    gatewayClass("public", "gateway.k8s.aws/alb", parameters("common", "shop")),
  );
  cluster.deleteObject("LoadBalancerConfiguration", "common");
  return {
    printed: cluster.printed,
    says: /stays in force for GatewayClass (\S+)\. It goes once you have edited or deleted that/,
    follow: ({ named: [name] }) => cluster.apply(gatewayClass(name, "gateway.k8s.aws/alb")),
    works: () => expect(cluster.get("LoadBalancerConfiguration", "common")).toBeUndefined(),
  };
});

remedy("FailedAddFinalizer", "allow it on a Gateway, which gets no load balancer until then", async () => {
  const cluster = await startCluster();
  cluster.refuse(/Gateway shop\/edge metadata/);
  await cluster.apply(gateway("alb"), route("site"));
  expect(cluster.aws.elb.loadBalancers.size).toBe(0);
  expect(summary(cluster.get("Gateway", "edge").status.conditions).Programmed).toMatch(/^False/);
  return {
    printed: cluster.printed,
    says: allowIt,
    follow: () => cluster.onWrite(),
    works: () => expect(summary(cluster.get("Gateway", "edge").status.conditions).Programmed).toBe("True"),
  };
});

remedy("FailedBuildModel", "create the configuration that the Gateway names", async () => {
  const cluster = await startCluster();
  await cluster.apply(gateway("alb", ["HTTP:80"], { infrastructure: parameters("edge") }));
  return {
    printed: (code) =>
      cluster
        .events()
        .splice(0)
        .find(({ reason }) => reason === code)?.message,
    says: /LoadBalancerConfiguration shop\/(\w+)/,
    follow: ({ named: [name] }) => cluster.apply(configuration("LoadBalancer", name)),
    works: () => expect(summary(cluster.get("Gateway", "edge").status.conditions).Programmed).toBe("True"),
  };
});
