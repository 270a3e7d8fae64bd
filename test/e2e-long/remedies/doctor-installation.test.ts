import { beforeAll, describe, expect, onTestFinished } from "vitest";
import { addStandIn } from "../../../sandbox/stand-in.ts";
import { createServingCertificate } from "../../../src/admission/issue.ts";
import * as kinds from "../../../src/api/resources.ts";
import * as faults from "../../e2e/doctor/faults.ts";
import { answers, serving, stackIn } from "../../support/balancers.ts";
import { addKind } from "../../support/kinds.ts";
import { findingOn, paste, pasteAll, remedy } from "../../support/remedies/index.ts";
import { Space } from "../../support/world.ts";
import { flags, policy, useDoctor } from "./doctor.ts";

const { world, found, aws, edit, app } = useDoctor();

describe("the network", () => {
  const role = "kubernetes.io/role/elb";

  remedy("NET001", "tag the subnets that it proposes", async () => {
    for (const { tags } of world.network.publicSubnets.slice(1)) delete tags[role];
    const ns = await app();
    await ns.ingress("web", { annotations: { scheme: "internet-facing" } });
    return {
      printed: found(`${ns.name}/web`, "subnets"),
      says: /tag a public one in each zone/,
      follow: pasteAll(world),
      works: () => serving(world, ns, "web"),
    };
  });

  remedy("NET002", "tag the subnet of the zone", () => {
    const { tags } = world.network.publicSubnets[2];
    delete tags[role];
    return {
      printed: found(world.network.vpc.id, "subnets"),
      says: /Tag a public subnet/,
      follow: pasteAll(world),
      async works() {
        const ns = await app();
        await ns.ingress("web", { annotations: { scheme: "internet-facing" } });
        await ns.hostname("web");
        expect(stackIn(world, `${ns.name}/web`).balancers[0].zones).toHaveLength(3);
      },
    };
  });

  remedy("NET003", "delete the interfaces that the command lists", async () => {
    const { ec2, region } = world.aws;
    const { id: subnetId } = ec2.addSubnet({ vpcId: world.network.vpc.id, zone: `${region}a`, cidr: "10.0.32.0/28" });
    await world.addNodes(1, { subnetId, node: { taints: [{ key: "small", effect: "NoSchedule" }] } });
    for (let count = 0; count < 3; count++) ec2.addInterface({ subnetId, groupIds: [] }).isDetached = true;
    return {
      printed: found(subnetId, "subnets"),
      says: /delete the interfaces that nothing uses/,
      async follow({ commands: [list] }) {
        for (const { NetworkInterfaceId } of (await paste(world, list)).NetworkInterfaces)
          ec2.removeInterface(NetworkInterfaceId);
      },
      works: () => expect([...ec2.interfaces.values()].filter((one) => one.subnetId === subnetId)).toHaveLength(1),
    };
  });

  remedy("NET004", "leave the cluster's tag on one group", async () => {
    const { ec2 } = world.aws;
    const second = ec2.addSecurityGroup({
      vpcId: world.network.vpc.id,
      name: "second",
      tags: { ...world.network.nodeSecurityGroup.tags },
    });
    for (const eni of ec2.interfaces.values()) if (eni.instanceId) eni.groupIds = [...eni.groupIds, second.id];
    return {
      printed: found(/./, "security-groups"),
      says: /must be tagged (\S+), but .* Leave that tag on one of them/,
      async follow({ commands: [show], named: [tag] }) {
        expect(JSON.stringify(await paste(world, show))).toContain(second.id);
        await aws(`ec2 delete-tags --resources ${second.id} --tags Key=${tag}`);
      },
      async works() {
        const ns = await app();
        await ns.ingress("web");
        await serving(world, ns, "web");
      },
    };
  });
});

describe("webhooks", () => {
  beforeAll(() => faults.breakWebhooks(world));
  const hookOf = async (name: string) =>
    (await world.root.get(kinds.validatingWebhookConfigurations, name)).webhooks[0];

  remedy("HOOK001", "let requests through", () => ({
    printed: found("closed", "webhooks"),
    says: /lets requests through/,
    follow: pasteAll(world),
    works: async () => expect((await hookOf("closed")).failurePolicy).toBe("Ignore"),
  }));

  const renew = (name: string) => async () => {
    const caBundle = btoa((await createServingCertificate(["hook.example.com"])).certificate);
    return {
      printed: found(name, "certificates"),
      says: /Renew it/,
      async follow({ commands: [describe] }) {
        expect(await paste(world, describe)).toContain(`${name}.example.com`);
        const hook = await hookOf(name);
        await world.root.patch(kinds.validatingWebhookConfigurations, name, {
          webhooks: [{ ...hook, clientConfig: { ...hook.clientConfig, caBundle } }],
        });
      },
      works: async () => expect((await hookOf(name)).clientConfig.caBundle).toBe(caBundle),
    };
  };
  remedy("CERT001", "renew it", renew("ageing"));
  remedy("CERT002", "renew it", renew("expired"));

  remedy("CERT003", "put the CA in the bundle", () => ({
    printed: found("distrusting", "certificates"),
    says: /Put the CA/,
    follow: pasteAll(world),
    works: async () =>
      expect((await hookOf("distrusting")).clientConfig).toEqual((await hookOf("trusting")).clientConfig),
  }));
});

describe("permissions and quotas", () => {
  function without(action: string) {
    const Statement = policy.Statement.map((one) => ({
      ...one,
      Action: [one.Action].flat().filter((each) => each !== action),
    }));
    const role = world.aws.iam.addRole({ name: "ballast", policy: { Statement } });
    const works = () => expect(role.policy.flatMap(({ Action }) => Action)).toContain(action);
    return { printed: found("ballast", "permissions"), says: /allow these actions/, follow: pasteAll(world), works };
  }
  remedy("IAM001", "put the policy", () => without("elasticloadbalancing:RegisterTargets"));
  remedy("IAM002", "put the policy", () => without("acm:ListCertificates"));

  remedy("IAM001", "remove a Deny statement", () => {
    const Action = "elasticloadbalancing:RegisterTargets";
    const Statement = [...policy.Statement, { Effect: "Deny", Action, Resource: "*" }];
    const role = world.aws.iam.addRole({ name: "ballast", policy: { Statement } });
    return {
      printed: found("ballast", "permissions"),
      says: /A Deny statement.* Change it first/,
      follow: () => role.policy.pop(),
      works: () => expect(role.policy.filter(({ Effect }) => Effect === "Deny")).toEqual([]),
    };
  });

  remedy("RBAC001", "grant what it lacks", async () => {
    const { items } = JSON.parse(
      await world.cluster.kubectl(["get", "clusterrolebindings,rolebindings", "-nkube-system", "-ojson"]),
    );
    for (const { kind, metadata } of items.filter(({ metadata }) => metadata.name.startsWith("ballast")))
      await world.cluster.kubectl(["delete", kind, metadata.name, "-nkube-system"]);
    return {
      printed: found("kube-system/ballast", "rbac"),
      says: /grant just what it lacks/,
      follow: pasteAll(world),
      // With those rights alone.
      async works() {
        if (!world.controller.isRunning) await world.controller.start();
        const ns = await app();
        await ns.ingress("web");
        await serving(world, ns, "web");
      },
    };
  });

  remedy("RBAC001", "grant the Secret of a login", async () => {
    const ns = await app();
    const stringData = { clientID: "id", clientSecret: "hunter2" };
    await ns.apply({ apiVersion: "v1", kind: "Secret", metadata: { name: "login" }, stringData });
    const idp = "https://idp.example.com";
    const endpoints = { issuer: idp, authorizationEndpoint: idp, tokenEndpoint: idp, userInfoEndpoint: idp };
    const annotations = {
      "certificate-arn": world.aws.acm.addCertificate({ domains: ["login.example.com"] }).arn,
      "auth-type": "oidc",
      "auth-idp-oidc": JSON.stringify({ ...endpoints, secretName: "login" }),
    };
    await ns.ingress("web", { annotations });
    return {
      printed: found("kube-system/ballast", "rbac"),
      says: /rbac\.secrets\. .* grant just what it lacks/,
      follow: pasteAll(world),
      works: () => ns.hostname("web"),
    };
  });

  remedy("QUOTA001", "spread what AWS does not allow more of", async () => {
    const ns = await app();
    await ns.service("api");
    const edge = { "group.name": ns.name };
    await ns.ingress("web", { annotations: edge });
    await ns.ingress("api", { annotations: edge, paths: { "/api": "api" } });
    await Promise.all([ns.hostname("web"), ns.hostname("api")]);
    const { quotas } = world.aws;
    const usual = quotas.targetGroupsPerLoadBalancer;
    quotas.targetGroupsPerLoadBalancer = 2;
    onTestFinished(() => void Object.assign(quotas, { targetGroupsPerLoadBalancer: usual }));
    return {
      printed: found(stackIn(world, ns.name).balancers[0].name, "quotas"),
      says: /spread what is served over more load balancers/,
      async follow({ commands: [list] }) {
        expect(await paste(world, list)).toContain(ns.name);
        await ns.ingress("api", { annotations: { "ballast/allow-downtime": "true" }, paths: { "/api": "api" } });
      },
      works: async () => expect(await ns.hostname("api")).not.toBe(await ns.hostname("web")),
    };
  });

  remedy("QUOTA001", "ask for more", () => {
    const { quotas, elb } = world.aws;
    quotas.applicationLoadBalancers = elb.loadBalancers.size;
    quotas.rulesPerSecurityGroup = 1;
    return {
      printed: findingOn(
        world,
        new RegExp(`^(${world.aws.region}|${world.network.nodeSecurityGroup.id})$`),
        "--check=quotas",
      ),
      says: /ask for more/,
      async follow(printed) {
        await pasteAll(world)(printed);
        world.aws.grantQuotaRequests();
      },
      works: () => expect(quotas.applicationLoadBalancers).toBeGreaterThan(elb.loadBalancers.size),
    };
  });
});

describe("a takeover", () => {
  const name = "aws-load-balancer-controller";
  const argsOf = async () =>
    (await new Space(world.kube, "kube-system").get(kinds.deployments, name)).spec.template.spec.containers[0].args;
  beforeAll(async () => {
    world.aws.quotas.rulesPerSecurityGroup = 60;
    await world.kube.delete(kinds.deployments, { namespace: "kube-system", name: "ballast" });
    await addStandIn(world, name, ["--enable-leader-election=false", "--no-such-flag=1"]);
  });

  remedy("MOVE001", "leave the flag out", () => ({
    printed: found(`kube-system/${name}`, "takeover"),
    says: /Leave out or correct (--[\w-]+)/,
    async follow({ commands: [describe], named: [flag] }) {
      expect(await paste(world, describe)).toContain(flag);
      const args = (await argsOf()).filter((one) => !one.startsWith(flag));
      const patch = [{ op: "replace", path: "/spec/template/spec/containers/0/args", value: args }];
      await world.kube.patch(kinds.deployments, { namespace: "kube-system", name }, patch, { type: "json" });
    },
    works: async () => world.controller.restart({ flags: [...flags, ...(await argsOf())] }),
  }));

  remedy("MOVE004", "remove the flag", () => ({
    printed: found(`kube-system/${name}`, "takeover"),
    says: /It runs with (\S+)\. .* Remove the flag/,
    follow: (printed) => edit(printed, `- ${printed.named[0]}`, ""),
    works: async () => expect((await argsOf()).join()).not.toContain("leader"),
  }));

  remedy("MOVE002", "remove the annotation", async () => {
    const ns = await app();
    await ns.ingress("web", { annotations: { "waf-acl-id": "classic" } });
    return {
      printed: found(`${ns.name}/web`, "takeover"),
      says: /(\S+waf-acl-id) .*Remove the annotation/,
      follow: (printed) => edit(printed, `${printed.named[0]}: classic`, ""),
      works: () => serving(world, ns, "web"),
    };
  });

  remedy("MOVE002", "remove what Ballast does not serve", async () => {
    const accelerators = await addKind(world, "aga.k8s.aws/v1beta1", "GlobalAccelerator", "globalaccelerators");
    const ns = await world.namespace();
    const finalizers = ["aga.k8s.aws/resources"];
    await world.kube.create(accelerators, { metadata: { namespace: ns.name, name: "edge", finalizers } });
    return {
      printed: found(`kube-system/${name}`, "takeover"),
      says: /Until then Ballast stays idle/,
      async follow({ commands: [list] }) {
        expect(await paste(world, list)).toContain("edge");
        await ns.delete(accelerators, "edge");
        // Upstream's part.
        await ns.patch(accelerators, "edge", { metadata: { finalizers: null } });
      },
      works: () => world.controller.restart(),
    };
  });

  remedy("MOVE003", "read the plan, and wait for a controller that is behind", async () => {
    const ns = await app();
    await world.controller.stop();
    await ns.ingress("web");
    return {
      printed: found(`${ns.name}/web`, "takeover"),
      says: /Read the plan/,
      async follow({ commands: [plan] }) {
        expect(await paste(world, plan)).toContain(`Ingress ${ns.name}/web`);
        await world.controller.start();
      },
      works: async () => answers(world, await ns.hostname("web"), {}, "web-web"),
    };
  });
});
