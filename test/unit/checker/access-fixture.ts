// The access invariant without a cluster or a controller: the test declares objects, and makes each write by hand.
import { EC2 } from "@aws-sdk/client-ec2";
import { ElasticLoadBalancingV2 } from "@aws-sdk/client-elastic-load-balancing-v2";
import { WAFV2 } from "@aws-sdk/client-wafv2";
import { onTestFinished } from "vitest";
import { startSimulatedAws } from "../../../sandbox/aws/index.ts";
import { AccessChecker } from "../../../sandbox/checker/access/index.ts";
import { ingressPrefix, servicePrefix } from "../../../sandbox/checker/declared.ts";
import { UserObjects } from "../../../sandbox/checker/objects.ts";
import { createNetwork } from "../../../sandbox/network.ts";
import { notFound } from "../simulated-aws/fixture.ts";

export const [anyone, office, partner] = ["0.0.0.0/0", "203.0.113.0/24", "192.0.2.0/24"];

const authentication = {
  Type: "authenticate-cognito",
  Order: 1,
  AuthenticateCognitoConfig: {
    UserPoolArn: "arn:aws:cognito-idp:us-west-2:111122223333:userpool/us-west-2_people",
    UserPoolClientId: "client",
    UserPoolDomain: "people",
  },
};

const prefixed = (prefix: string, annotations: object) =>
  Object.fromEntries(
    Object.entries(annotations).map(([key, value]) => [
      key.includes("/") ? key : prefix + key,
      typeof value === "string" ? value : JSON.stringify(value),
    ]),
  );
const tagged = (tags: object) => Object.entries(tags).map(([Key, Value]) => ({ Key, Value }));
const statusOf = (hostname?: string) => ({ loadBalancer: { ingress: hostname ? [{ hostname }] : [] } });

export async function accessFixture() {
  const aws = await startSimulatedAws({ timings: { loadBalancerProvisionMs: 0 } });
  onTestFinished(() => aws.close());
  const { vpc, publicSubnets } = createNetwork(aws.ec2, "test");
  const [elb, ec2, waf] = [ElasticLoadBalancingV2, EC2, WAFV2].map((Client) => new Client(aws.clientConfig()));
  const certificate = aws.acm.addCertificate({ domains: ["*.example.com"] }).arn;
  const checks = [];
  const checker = new AccessChecker(aws, { patienceMs: 120_000, onceCaughtUp: (check) => checks.push(check) });
  const objects = new UserObjects(aws, (...declared) => checker.update(...declared));
  aws.onCall(({ write, operation }) => write && checker.look(operation));
  for (const name of ["blue", "green"]) objects.setService(`shop/${name}`, { metadata: { namespace: "shop", name } });
  let serial = 0;

  function securityGroup() {
    const { id } = aws.ec2.addSecurityGroup({ vpcId: vpc.id, name: `group-${++serial}` });
    const rule = (CidrIp: string, port: number) => ({
      GroupId: id,
      IpPermissions: [{ IpProtocol: "tcp", FromPort: port, ToPort: port, IpRanges: [{ CidrIp }] }],
    });
    return {
      id,
      grant: (range: string, port = 80) => ec2.authorizeSecurityGroupIngress(rule(range, port)),
      revoke: (range: string, port = 80) => ec2.revokeSecurityGroupIngress(rule(range, port)),
    };
  }

  function balancer(
    stack: string,
    { Scheme = "internet-facing", Type = "application", group = securityGroup(), isGateway = false } = {},
  ) {
    const isNetwork = Type === "network";
    const prefix = isGateway ? "gateway.k8s.aws.alb" : `${isNetwork ? "service" : "ingress"}.k8s.aws`;
    const stackTag = { [`${prefix}/stack`]: stack };
    const { arn, dnsName } = aws.elb.addLoadBalancer({
      Name: `balancer-${++serial}`,
      Type,
      Scheme,
      Subnets: publicSubnets.map(({ id }) => id),
      SecurityGroups: [group.id],
      Tags: tagged(stackTag),
    });
    const forward = (member = "web") => {
      const id = isGateway ? `${stack}:shop-${member}:HTTPRoute-shop-blue:8080` : `shop/${member}-blue:80`;
      const Tags = tagged(isNetwork ? stackTag : { [`${prefix}/resource`]: id });
      const Protocol = isNetwork ? "TCP" : "HTTP";
      const made = aws.elb.addTargetGroup({ Name: `pods-${++serial}`, VpcId: vpc.id, Port: 80, Protocol, Tags });
      return { Type: "forward", Order: 2, TargetGroupArn: made.arn };
    };
    const listenerOn = (port: number) => aws.elb.listenersOf(arn).find((one) => one.port === port)?.arn;
    const listen = (Port: number, more = {}) => {
      const [plain, secure] = isNetwork ? ["TCP", "TLS"] : ["HTTP", "HTTPS"];
      const tls = Port === 443 && { Protocol: secure, Certificates: [{ CertificateArn: certificate }] };
      const DefaultActions = isNetwork ? [forward()] : notFound;
      return elb.createListener({ LoadBalancerArn: arn, Port, Protocol: plain, DefaultActions, ...tls, ...more });
    };
    async function rule({
      member = "web",
      port = 80,
      path = "/*",
      hasAuthentication = false,
      source = "",
      hasHost = true,
    } = {}) {
      if (!listenerOn(port)) await listen(port);
      const Conditions = [
        { Field: "path-pattern", PathPatternConfig: { Values: [path] } },
        ...(hasHost ? [{ Field: "host-header", HostHeaderConfig: { Values: [`${member}.example.com`] } }] : []),
        ...(source ? [{ Field: "source-ip", SourceIpConfig: { Values: [source] } }] : []),
      ];
      const Actions = [...(hasAuthentication ? [authentication] : []), forward(member)];
      const { Rules } = await elb.createRule({
        ListenerArn: listenerOn(port),
        Priority: ++serial,
        Conditions,
        Actions,
      });
      const [{ RuleArn }] = Rules;
      return { RuleArn, Conditions, Actions, delete: () => elb.deleteRule({ RuleArn }) };
    }
    const remove = () => elb.deleteLoadBalancer({ LoadBalancerArn: arn });
    return { ...group, group, arn, address: dnsName.toLowerCase(), forward, listen, listenerOn, rule, delete: remove };
  }

  function ingress(annotations: object, { name = "web", backend = "blue", address = undefined } = {}) {
    const paths = [{ path: "/", pathType: "Prefix", backend: { service: { name: backend, port: { number: 80 } } } }];
    objects.setIngress(`shop/${name}`, {
      metadata: { namespace: "shop", name, annotations: prefixed(ingressPrefix, annotations) },
      spec: { ingressClassName: "alb", rules: [{ host: `${name}.example.com`, http: { paths } }] },
      status: statusOf(address),
    });
  }

  function service(annotations: object, port = 80, spec = {}) {
    objects.setService("shop/web", {
      metadata: { namespace: "shop", name: "web", annotations: prefixed(servicePrefix, annotations) },
      spec: { type: "LoadBalancer", loadBalancerClass: "service.k8s.aws/nlb", ports: [{ port }], ...spec },
    });
  }

  /** The violations since the last call. */
  function found() {
    for (const check of checks.splice(0)) check();
    return checker.violations.splice(0).map(({ owner, kind, what, after }) => `${owner}: ${kind}, ${what}, ${after}`);
  }

  return {
    ...{ aws, elb, waf, certificate, checker, objects, securityGroup, balancer, ingress, service, found },
    deleteIngress: (name = "web") => objects.setIngress(`shop/${name}`, undefined),
    excess: () => checker.excess().map(({ owner, what }) => `${owner}: ${what}`),
  };
}
