import { clusterTag } from "../../../sandbox/network.ts";
import type { ScenarioBuilder, Scenarios } from "../scenario-builder.ts";

/** From a group of the scenario's own, so that no other scenario's rule can stand in for this one's. */
const fromOwnGroup = (s: ScenarioBuilder, ports: object[] = [{ port: 8080 }]) => ({
  networking: { ingress: [{ from: [{ securityGroup: { groupID: s.securityGroup("-source") } }], ports }] },
});
const ofCluster = (s: ScenarioBuilder) => ({ [clusterTag(s.cluster.environment.clusterName)]: "owned" });

export const bindings: Scenarios = {
  "bind-pods"(s) {
    s.app("web", { pods: [{}, {}, { state: "starting" }, { state: "terminating" }] });
    const group = s.targetGroup();
    s.aws.elb.addTargets({ TargetGroupArn: group.targetGroupARN, Targets: [{ Id: "10.0.64.250", Port: 80 }] });
    s.binding(group);
  },
  "bind-nodes"(s) {
    s.app();
    const { cluster } = s;
    const labels = { pool: "special" };
    cluster.node({ labels, spec: { unschedulable: true } });
    cluster.node({ labels, ready: "False" });
    cluster.node({ labels, ready: "Unknown" });
    cluster.node({ labels: { ...labels, "node.kubernetes.io/exclude-from-external-load-balancers": "" } });
    cluster.node({ labels, spec: { taints: [{ key: "ToBeDeletedByClusterAutoscaler", effect: "NoSchedule" }] } });
    const nodeSelector = { matchExpressions: [{ key: "pool", operator: "In", values: ["special", "batch"] }] };
    s.binding({ ...s.targetGroup("instance"), nodeSelector, ...fromOwnGroup(s, [{ protocol: "TCP" }]) });
  },
  "bind-networking"(s) {
    s.app("web", {
      ports: [{ name: "http", port: 80, targetPort: "main" }],
      pods: [{ namedPort: 7100 }, { namedPort: 7200 }],
    });
    const group = { securityGroup: { groupID: s.securityGroup() } };
    const ingress = [
      { from: [group, { ipBlock: { cidr: "172.20.0.0/16" } }], ports: [{ port: "main" }, { port: 7300 }] },
      { from: [group, { ipBlock: { cidr: "2001:db8:aa::/48" } }], ports: [{ protocol: "UDP", port: 7400 }] },
    ];
    s.binding({ ...s.targetGroup(), serviceRef: { name: "web", port: "http" }, networking: { ingress } });
  },
  "bind-multi-cluster"(s) {
    s.app("web", { pods: [{}, {}] });
    const group = s.targetGroup();
    s.aws.elb.addTargets({ TargetGroupArn: group.targetGroupARN, Targets: [{ Id: "10.0.64.251", Port: 8080 }] });
    s.binding({ ...group, multiClusterTargetGroup: true });
  },
  "bind-cross-account"(s) {
    s.app();
    const other = s.aws.addAccount("444455556666");
    const vpcId = other.ec2.addVpc({ cidr: "172.16.0.0/16" }).id;
    const role = s.aws.iam.addRole({ accountId: other.accountId, name: "binder", externalId: "agreed" });
    s.binding({
      ...s.targetGroup("ip", { account: other.elb, vpcId }),
      iamRoleArnToAssume: role.arn,
      assumeRoleExternalId: "agreed",
    });
  },
  "bind-outside-vpc"(s) {
    s.app("web", { pods: [{}, { address: "100.64.3.7" }] });
    s.binding(s.targetGroup());
  },
  "bind-absent-service"(s) {
    s.binding(s.targetGroup());
  },
  "bind-pod-groups"(s) {
    const one = [s.securityGroup("-only")];
    const two = [s.securityGroup("-extra"), s.securityGroup("-tagged", ofCluster(s))];
    s.app("web", { pods: [one, two].map((securityGroupIds) => ({ placement: { mode: "branch", securityGroupIds } })) });
    s.binding({ ...s.targetGroup(), ...fromOwnGroup(s) });
  },
  "bind-prefixes"(s) {
    const machine = s.cluster.node({ securityGroupIds: [s.securityGroup("-node")] });
    s.app("web", { pods: [{ machine, placement: { mode: "prefix" } }] });
    s.binding({ ...s.targetGroup(), ...fromOwnGroup(s) });
  },
  "bind-ipv6"(s) {
    const machine = s.cluster.node({ securityGroupIds: [s.securityGroup("-node")] });
    s.app("web", { ipv6: true, pods: [{ machine }] });
    s.binding({ ...s.targetGroup("ip", { ipv6: true }), ...fromOwnGroup(s) });
  },
  "bind-fargate"(s) {
    const address = s.aws.ec2.addPodInterface(s.privateSubnets[0], [s.securityGroup("-pods")], { type: "interface" });
    const nodeName = `fargate-ip-${address.replaceAll(".", "-")}`;
    s.cluster.objects.push({
      apiVersion: "v1",
      kind: "Node",
      metadata: { name: nodeName, labels: { "eks.amazonaws.com/compute-type": "fargate" } },
      spec: { providerID: `aws:///${s.aws.region}a/0123456789/${nodeName}` },
      status: { conditions: [{ type: "Ready", status: "True" }] },
    });
    s.app("web", { pods: [{ machine: { nodeName }, address }] });
    s.binding({ ...s.targetGroup(), ...fromOwnGroup(s) });
  },
};
