import { readTrail } from "../../../src/diagnosis/cloudtrail/records.ts";
import { type ClusterContext, noClusterContext, reportOn } from "../../../src/diagnosis/cloudtrail/report.ts";

export const account = "111122223333";
export const elb = "elasticloadbalancing.amazonaws.com";
export const groupArn = `arn:aws:elasticloadbalancing:eu-west-1:${account}:targetgroup/k8s-shop-web-0a1b2c3d4e/0123456789abcdef`;

export const detach = {
  eventVersion: "1.08",
  userIdentity: { type: "AWSService", accountId: account, invokedBy: elb } as object,
  eventTime: "2025-03-04T05:06:07Z",
  eventSource: "ec2.amazonaws.com",
  eventName: "DetachNetworkInterface",
  awsRegion: "eu-west-1",
  sourceIPAddress: elb,
  userAgent: elb,
  requestParameters: { attachmentId: "eni-attach-0123456789abcdef0", force: true } as object,
  responseElements: null,
  readOnly: false,
};

export function role(name: string, path = "") {
  const sessionIssuer = { type: "Role", arn: `arn:aws:iam::${account}:role/${path}${name}`, userName: name };
  const arn = `arn:aws:sts::${account}:assumed-role/${name}/session`;
  return { type: "AssumedRole", arn, accountId: account, sessionContext: { sessionIssuer } };
}

export const linked = (service: string, name: string) =>
  role(`AWSServiceRoleFor${name}`, `aws-service-role/${service}/`);

export const by = (userIdentity: object, userAgent: string, more: object = {}) => ({
  ...detach,
  userIdentity,
  userAgent,
  sourceIPAddress: "203.0.113.7",
  ...more,
});

export function reportFor(input: object | string, clusterContext: Partial<ClusterContext> = {}) {
  const { records } = readTrail(typeof input === "string" ? input : JSON.stringify(input), "event.json");
  return reportOn(records, { ...noClusterContext("None."), ...clusterContext });
}
