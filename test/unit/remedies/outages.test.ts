// The causes of an outage that need no cluster. test/e2e-long/health has the others.
import { expect } from "vitest";
import { paste } from "../../support/remedies/index.ts";
import { bindingRemedy, httpPort, named } from "./bindings.ts";

function bound(world, targetType = "ip", spec = {}) {
  world.group(targetType);
  world.bind(spec);
}

bindingRemedy("NoEndpoints", "give a Service of type ExternalName a selector", (world) => {
  world.service({ type: "ExternalName", selector: null });
  world.slice([], []);
  bound(world);
  const follow = () => world.service({ type: "ClusterIP", selector: { app: "web" } });
  return { says: /Use a Service with a selector/, follow };
});

bindingRemedy("NoEndpoints", "name the port of an EndpointSlice", (world) => {
  const endpoints = [{ addresses: [world.instances[1].privateIp] }];
  world.service({ selector: null });
  world.slice(endpoints, [{ port: 8080 }]);
  bound(world);
  const follow = ({ named: [name] }) => world.slice(endpoints, [{ name, port: 8080 }]);
  return { says: /no port named (\w+)\. Give their ports the names/, follow };
});

bindingRemedy("NoReadyPods", "remove the finalizer of a pod that holds up a Recreate rollout", (world) => {
  const annotations = { "deployment.kubernetes.io/desired-replicas": "1" };
  const ownerReferences = [{ controller: true, kind: "Deployment", name: "web" }];
  world.cluster.put({
    kind: "ReplicaSet",
    metadata: { ...named("web-1"), annotations, ownerReferences },
    spec: { replicas: 0, template: { metadata: { labels: { app: "web" } } } },
  });
  world.pod({ metadata: { deletionTimestamp: "2029-12-31T00:00:00Z", finalizers: ["example.com/hold"] } });
  bound(world);
  return { says: /stuck terminating\. Check its node and its finalizers/, follow: () => world.pod() };
});

const team = { nodeSelector: { matchLabels: { team: "web" } } };
const labelled = { metadata: { labels: { team: "web" } } };

bindingRemedy("NoEligibleNodes", "label a node", (world) => {
  bound(world, "instance", team);
  const follow = () => world.patchNode(world.instances[0], labelled);
  return { says: /No node matches spec.nodeSelector\. Correct it, or label the nodes/, follow };
});

bindingRemedy("NoEligibleNodes", "set the traffic policy", (world) => {
  world.patchNode(world.instances[1], labelled);
  world.service({ externalTrafficPolicy: "Local" });
  world.aws.elb.answers = () => world.cluster.get("Service", named("web")).spec.externalTrafficPolicy !== "Local";
  bound(world, "instance", team);
  const follow = ({ named }) => world.service({ externalTrafficPolicy: named[0] });
  return { says: /set the policy to (\w+),/, follow };
});

bindingRemedy("NoEligibleNodes", "bring a node back", (world) => {
  const ready = (status) => ({ status: { conditions: [{ type: "Ready", status }] } });
  for (const instance of world.instances) world.patchNode(instance, ready("False"));
  bound(world, "instance");
  return { says: /Bring one back/, follow: () => world.patchNode(world.instances[0], ready("True")) };
});

bindingRemedy("NoHealthyTarget", "follow the first health checks", (world) => {
  const { timings } = world.aws;
  timings.targetInitialMs = 3_600_000;
  bound(world);
  return {
    says: /has not finished the first health checks.* Follow it: aws /,
    async follow({ commands }) {
      expect((await paste(world, commands[0])).TargetHealthDescriptions[0].TargetHealth.State).toBe("initial");
      timings.targetInitialMs = 0;
    },
  };
});

bindingRemedy("TargetPortMismatch", "choose among the pods' ports", (world) => {
  world.network.nodeSecurityGroup.ingress.push({ protocol: "tcp", fromPort: 0, toPort: 65535, peer: world.source });
  world.aws.elb.answers = ({ port }) => port === 8080;
  world.pod({ ports: [{ containerPort: 8080 }, { containerPort: 9102 }] });
  world.service({ ports: [{ ...httpPort, targetPort: 80 }] });
  bound(world);
  const follow = ({ named }) => world.service({ ports: [{ ...httpPort, targetPort: Number(named[0]) }] });
  return { says: /declare (\d+) and 9102\..* Set targetPort to the port that the pods listen on\.$/, follow };
});

bindingRemedy("HealthCheckMismatch", "check another path than one that fails", (world) => {
  world.aws.elb.answers = ({ group }) => (group.healthCheck.path === "/up" ? 200 : 503);
  bound(world);
  const options = `--target-group-arn ${world.arn} --health-check-path /up --region ${world.aws.region}`;
  const follow = () => paste(world, `aws elbv2 modify-target-group ${options}`);
  return { says: /\[503\].* or check a path that they answer/, follow };
});

bindingRemedy("TargetsUnreachable", "widen a rule that admits another range", (world) => {
  const rule = { protocol: "tcp", fromPort: 30080, toPort: 30080, peer: "172.16.0.0/16" };
  world.aws.elb.heedsSecurityGroups = true;
  world.network.nodeSecurityGroup.ingress.push(rule);
  bound(world, "instance");
  return {
    says: /Check that security groups, network ACLs/,
    follow: () => Object.assign(rule, { peer: world.source }),
  };
});

bindingRemedy("EndpointNotRegistered", "list a private address in place of a public one", (world) => {
  const list = (address) => world.slice([{ addresses: [address] }], [{ name: "http", port: 8080 }]);
  world.service({ selector: null });
  list("203.0.113.7");
  bound(world);
  return { says: /List private addresses that the VPC has a route to/, follow: () => list("192.168.0.7") };
});

bindingRemedy("NoHealthyTarget", "give the endpoints the target group's address family", (world) => {
  bound(world);
  const { endpoints, ports, metadata } = world.cluster.get("EndpointSlice", named("web-1"));
  const [endpoint] = endpoints;
  const elsewhere = { metadata, ports, addressType: "IPv6", endpoints: [{ ...endpoint, addresses: ["2001:db8::7"] }] };
  world.cluster.put({ kind: "EndpointSlice", ...elsewhere });
  return { says: /of the target group's address family/, follow: () => world.pod() };
});

bindingRemedy("ReadinessGateClosed", "forward to the group", async (world) => {
  bound(world);
  const [{ arn, loadBalancerArn: LoadBalancerArn }] = world.aws.elb.listeners.values();
  await paste(world, `aws elbv2 delete-listener --listener-arn ${arn} --region ${world.aws.region}`);
  const labels = { "elbv2.k8s.aws/pod-readiness-gate-inject": "enabled" };
  world.cluster.patch("Namespace", { name: "shop" }, { metadata: { labels } });
  world.pod({ spec: { readinessGates: [{ conditionType: "target-health.elbv2.k8s.aws/web" }] } });
  const DefaultActions = [{ Type: "forward", TargetGroupArn: world.arn }];
  return {
    says: /Forward to the target group from a listener/,
    follow: () => world.aws.elb.addListener({ LoadBalancerArn, Port: 80, Protocol: "HTTP", DefaultActions }),
  };
});

bindingRemedy("NoHealthyTarget", "mend the targets, while the health check cannot be read", async (world) => {
  bound(world);
  await world.serves();
  world.aws.faults.inject({ operation: "DescribeTargetGroups", effect: "deny" });
  world.aws.elb.answers = () => 503;
  return {
    says: /\[503\].* Check the targets and the health check/,
    follow: () => Object.assign(world.aws.elb, { answers: () => 200 }),
  };
});

bindingRemedy("NoHealthyTarget", "add the targets' zone, while the load balancer cannot be read", (world) => {
  const zones = world.network.privateSubnets.map(({ id }) => id);
  bound(world);
  const [{ arn }] = world.aws.elb.loadBalancers.values();
  const use = (subnets) =>
    paste(
      world,
      `aws elbv2 set-subnets --load-balancer-arn ${arn} --subnets ${subnets.join(" ")} --region ${world.aws.region}`,
    );
  world.aws.faults.inject({ operation: "DescribeLoadBalancers", effect: "deny" });
  return use(zones.slice(1)).then(() => ({ says: /Add a subnet of the targets' zone/, follow: () => use(zones) }));
});
