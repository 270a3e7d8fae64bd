// Features of AWS that no annotation names, and that Ballast meets all the same.

import { ModifyListenerCommand } from "@aws-sdk/client-elastic-load-balancing-v2";
import { afterEach, describe, expect, test } from "vitest";
import type { StackId } from "../../../src/balancing/model/stack-id.ts";
import { forecast } from "../../../src/balancing/stacks/decide/forecast.ts";
import { forThisFile } from "../../support/cluster.ts";
import { balancedService, ingress } from "../../support/sources.ts";
import { startRig } from "./rig.ts";

const rig = forThisFile(async () => {
  const started = await startRig();
  const add = (host: string, options = {}) => started.aws.acm.addCertificate({ domains: [host], ...options }).arn;
  const n2 = { rootHierarchy: "N2_AMAZON_MANAGED" };
  add("both.example.com", n2);
  add("client.example.com", { ...n2, usage: "CLIENT_AUTH_ONLY" });
  add("acme.example.com", { keyPairOrigin: "ACME" });
  const certificates = {
    both: add("both.example.com"),
    n2: add("n2.example.com", { ...n2, keyAlgorithm: "EC_prime256v1" }),
    cross: add("cross.example.com", { rootHierarchy: "N2_SFG2_AMAZON_MANAGED" }),
  };
  return { ...started, certificates };
});
const group: StackId = { source: "ingress", name: "edge" };
const own: StackId = { source: "service", name: "shop/edge" };
afterEach(async () => {
  await rig.apply(group, []);
  await rig.apply(own, { ...service(), isDeleting: true });
});

const member = (name: string, annotations = {}) =>
  ingress(name, { annotations: { "group.name": "edge", "target-type": "ip", ...annotations } });
const service = (annotations = {}) =>
  balancedService("edge", { annotations: { "nlb-target-type": "ip", scheme: "internal", ...annotations } });
const listeners = () => [...rig.aws.elb.listeners.values()];

describe("certificate discovery", () => {
  const https = { "listen-ports": '[{"HTTPS": 443}]' };

  test.each(["n2", "cross", "both"])("takes an Amazon N2 certificate only for want of another: %s", async (name) => {
    await rig.apply(group, [member(name, https)]);
    expect(listeners()).toMatchObject([{ defaultCertificate: rig.certificates[name] }]);
    expect(listeners()[0].certificates).toEqual([rig.certificates[name]]);
  });

  test.each(["client", "acme"])("passes over one that a listener cannot serve: %s", (name) =>
    expect(rig.apply(group, [member(name, https)])).rejects.toThrow(/no issued certificate/),
  );
});

describe("with many rules", () => {
  const members = (annotations = {}) => Array.from({ length: 18 }, (_, index) => member(`m${index}`, annotations));
  const retags = ({ reconciles }) =>
    reconciles.map((steps) => steps.filter(({ write }) => write.operation === "AddTags").length);
  const ruleTags = (key) => rig.aws.elb.rulesOf(listeners()[0].arn).map(({ tags }) => tags[key]);

  test("a member that joins ahead retags none", async () => {
    await rig.apply(group, members());
    const before = ruleTags("ingress.k8s.aws/resource");
    expect(retags(await rig.apply(group, [member("a"), ...members()]))).toEqual([0]);
    expect(ruleTags("ingress.k8s.aws/resource")).toEqual(["80:1", ...before]);
  });

  test("a new tag is written in batches", async () => {
    await rig.apply(group, members());
    expect(Math.max(...retags(await rig.apply(group, members({ tags: "team=shop" }))))).toBe(15);
    expect(ruleTags("team")).toEqual(Array(18).fill("shop"));
  });
});

describe("a network load balancer", () => {
  test("keeps a rule that someone else added, with a Warning", async () => {
    const edge = service({ "ip-address-type": "dualstack" });
    await rig.apply(own, edge);
    const { elb } = rig.aws;
    const other = elb.addTargetGroup({ Name: "other", VpcId: rig.network.vpc.id, Port: 80, Protocol: "TCP" });
    elb.addRule({
      ListenerArn: listeners()[0].arn,
      Priority: 10,
      Conditions: [{ Field: "source-ip", SourceIpConfig: { IpAddressType: "ipv6" } }],
      Actions: [{ Type: "forward", TargetGroupArn: other.arn }],
    });
    expect(await forecast(await rig.look(own, edge))).toMatchObject({ now: [], waits: [{ code: "ForeignRule" }] });
  });

  test("keeps mutual TLS that someone else set, through an edit and a replacement", async () => {
    const tls = { "ssl-cert": rig.certificates.both };
    await rig.apply(own, service(tls));
    const [{ arn: ListenerArn }] = listeners();
    const MutualAuthentication = {
      Mode: "verify",
      TrustStoreArn: rig.aws.elb.addTrustStore("clients").arn,
      ClientCertificateIdentityFilters: [{ Field: "subject-cn", Action: "accept", MatchType: "exact", Value: "till" }],
    };
    await rig.writers.elb.send(new ModifyListenerCommand({ ListenerArn, MutualAuthentication }));
    expect((await rig.apply(own, service(tls))).reconciles).toEqual([]);

    await rig.apply(own, service({ ...tls, "alpn-policy": "HTTP2Only" }));
    expect(listeners()).toMatchObject([{ arn: ListenerArn, mutualAuthentication: MutualAuthentication }]);
    await rig.apply(own, service({ ...tls, scheme: "internet-facing" }));
    expect(listeners()).toMatchObject([{ mutualAuthentication: MutualAuthentication }]);
    expect(listeners()[0].arn).not.toBe(ListenerArn);
  });
});
