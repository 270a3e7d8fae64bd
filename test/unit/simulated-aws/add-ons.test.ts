import { ACM } from "@aws-sdk/client-acm";
import { ResourceGroupsTaggingAPI } from "@aws-sdk/client-resource-groups-tagging-api";
import { Shield } from "@aws-sdk/client-shield";
import { WAFV2 } from "@aws-sdk/client-wafv2";
import { expect, test } from "vitest";
import { fixture, refusal } from "./fixture.ts";

test("ACM lists elliptic-curve certificates only on request", async () => {
  const { aws } = await fixture();
  const acm = new ACM(aws.clientConfig());
  aws.acm.addCertificate({ domains: ["rsa.example.com"] });
  const { arn } = aws.acm.addCertificate({
    domains: ["ec.example.com", "*.example.com"],
    keyAlgorithm: "EC_prime256v1",
  });
  const names = async (input) =>
    (await acm.listCertificates(input)).CertificateSummaryList.map((one) => one.DomainName);
  expect(await names({})).toEqual(["rsa.example.com"]);
  expect(await names({ Includes: { keyTypes: ["EC_prime256v1"] } })).toEqual(["ec.example.com"]);
  expect(await names({ CertificateStatuses: ["EXPIRED"] })).toEqual([]);
  const { Certificate } = await acm.describeCertificate({ CertificateArn: arn });
  expect(Certificate.SubjectAlternativeNames).toEqual(["ec.example.com", "*.example.com"]);
});

test("a web ACL attaches once the load balancer is active, and goes with it", async () => {
  const { aws, elb, clock, a, b } = await fixture();
  const waf = new WAFV2(aws.clientConfig());
  const ResourceArn = aws.elb.addLoadBalancer({ Name: "new", Subnets: [a, b] }).arn;
  const WebACLArn = aws.waf.addWebAcl("front").arn;
  expect((await waf.listWebACLs({ Scope: "REGIONAL" })).WebACLs).toMatchObject([{ Name: "front", ARN: WebACLArn }]);
  expect(await refusal(waf.associateWebACL({ ResourceArn, WebACLArn }))).toBe("WAFUnavailableEntityException");
  await clock.advance(1000);
  await waf.associateWebACL({ ResourceArn, WebACLArn });
  expect((await waf.getWebACLForResource({ ResourceArn })).WebACL.ARN).toBe(WebACLArn);
  await elb.deleteLoadBalancer({ LoadBalancerArn: ResourceArn });
  expect(aws.waf.associations.size).toBe(0);
});

test("Shield needs a subscription, and protects a resource once", async () => {
  const { aws, balancer: ResourceArn } = await fixture();
  const shield = new Shield(aws.clientConfig());
  const protect = () => refusal(shield.createProtection({ Name: "ours", ResourceArn }));
  expect(await protect()).toBe("ResourceNotFoundException");
  aws.shield.subscribed = true;
  expect([await protect(), await protect()]).toEqual(["accepted", "ResourceAlreadyExistsException"]);
  await shield.deleteProtection({ ProtectionId: (await shield.describeProtection({ ResourceArn })).Protection.Id });
  expect(await refusal(shield.describeProtection({ ResourceArn }))).toBe("ResourceNotFoundException");
});

test("the tagging API filters by type and tag, and ends with an empty token", async () => {
  const { aws, addGroup, addRule } = await fixture();
  const ours = addGroup("ours", { Tags: [{ Key: "owner", Value: "us" }] });
  addGroup("theirs", { Tags: [{ Key: "owner", Value: "them" }] });
  addRule(1, { Tags: [{ Key: "owner", Value: "us" }] });
  const found = await new ResourceGroupsTaggingAPI(aws.clientConfig()).getResources({
    ResourceTypeFilters: ["elasticloadbalancing:targetgroup", "elasticloadbalancing:listener"],
    TagFilters: [{ Key: "owner", Values: ["us"] }],
  });
  expect(found).toMatchObject({ ResourceTagMappingList: [{ ResourceARN: ours }], PaginationToken: "" });
});
