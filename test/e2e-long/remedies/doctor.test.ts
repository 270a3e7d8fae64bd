// Follows doctor's fixes, as a terminal shows them. The faults of test/e2e/doctor are made, and then mended one by one.

import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { beforeAll, describe, expect, onTestFinished } from "vitest";
import { registerServiceWebhooks } from "../../../sandbox/service-webhooks.ts";
import { addStandIn } from "../../../sandbox/stand-in.ts";
import { createServingCertificate } from "../../../src/admission/issue.ts";
import { targetGroupBindings } from "../../../src/api/binding.ts";
import * as kinds from "../../../src/api/resources.ts";
import * as faults from "../../e2e/doctor/faults.ts";
import { bind, readyTargets, targetGroup } from "../../e2e/targets/fixture.ts";
import { answers, nothing, serving, stackIn } from "../../support/balancers.ts";
import { policies } from "../../support/chart.ts";
import { commandsIn, findingOn, paste, pasteAll, remedy } from "../../support/remedies/index.ts";
import { behaviourAnnotations, eventually, Space, useWorld } from "../../support/world.ts";

const flags = ["--controllers=load-balancers"];
const world = useWorld({ controller: { flags: [...flags, "--drift-interval=5s"] } });
const found = (subject: string | RegExp, check: string) => findingOn(world, subject, `--check=${check}`);
const aws = (line: string) => paste(world, `aws ${line} --region ${world.aws.region}`);
const policy = policies["load-balancers"];

beforeAll(() => addStandIn(world, "ballast", flags, policy));

/** Pastes the last command, a `kubectl edit`, with an editor that replaces one text. */
async function edit({ commands }, from: string, to: string) {
  const script = join(world.cluster.dir, "editor.cjs");
  const replace = `fs.readFileSync(file, "utf8").replace(${JSON.stringify(from)}, ${JSON.stringify(to)})`;
  await writeFile(script, `const [fs, file] = [require("fs"), process.argv[2]]; fs.writeFileSync(file, ${replace});`);
  expect(await paste(world, commands.at(-1), { KUBE_EDITOR: `${process.execPath} ${script}` })).toMatch(/ edited$/);
}

async function app(options = {}) {
  const ns = await world.namespace(options);
  await ns.app("web");
  await ns.readyPods("web");
  return ns;
}

describe("bindings and gates", () => {
  remedy("TGB001", "delete a binding whose group is gone", async () => {
    const [ns, group] = [await app(), targetGroup(world, { attached: false })];
    await aws(`elbv2 delete-target-group --target-group-arn ${group.arn}`);
    await bind(ns, "web", { targetGroupARN: group.arn });
    return {
      printed: found(`${ns.name}/web`, "bindings"),
      says: /Delete the binding/,
      follow: pasteAll(world),
      works: () => ns.gone(targetGroupBindings, "web"),
    };
  });

  remedy("TGB001", "delete a generated binding whose group is gone", async () => {
    const ns = await app();
    await ns.ingress("web");
    await serving(world, ns, "web");
    await world.controller.stop();
    const { balancers, groups } = stackIn(world, `${ns.name}/web`);
    await aws(`elbv2 delete-load-balancer --load-balancer-arn ${balancers[0].arn}`);
    await eventually(() => aws(`elbv2 delete-target-group --target-group-arn ${groups[0].arn}`));
    return {
      printed: found(new RegExp(`^${ns.name}/`), "bindings"),
      says: /The controller generated this binding\. Delete it/,
      follow: (printed) => Promise.all([pasteAll(world)(printed), world.controller.start()]),
      works: () => serving(world, ns, "web"),
    };
  });

  remedy("TGB002", "forward to the group", async () => {
    const [ns, group] = [await app(), targetGroup(world, { attached: false })];
    await bind(ns, "web", { targetGroupARN: group.arn });
    return {
      printed: found(`${ns.name}/web`, "bindings"),
      says: /Forward to the group from a listener/,
      follow: group.attach,
      works: async () => group.holds(await readyTargets(ns)),
    };
  });

  remedy("TGB003", "edit the port", async () => {
    const [ns, group] = [await app(), targetGroup(world)];
    await bind(ns, "web", { targetGroupARN: group.arn, serviceRef: { name: "web", port: 8080 } });
    return {
      printed: found(`${ns.name}/web`, "bindings"),
      says: /Set spec.serviceRef.port to (\d+)/,
      follow: (printed) => edit(printed, "port: 8080", `port: ${printed.named[0]}`),
      works: async () => group.holds(await readyTargets(ns)),
    };
  });

  remedy("TGB004", "remove the second binding of a group", async () => {
    const [ns, group] = [await app(), targetGroup(world)];
    await bind(ns, "first", { targetGroupARN: group.arn });
    await group.holds(await readyTargets(ns));
    await bind(ns, "twin", { targetGroupARN: group.arn });
    return {
      printed: found(`${ns.name}/twin`, "bindings"),
      says: /remove this one/,
      follow: pasteAll(world),
      works: async () => group.holds(await readyTargets(ns)),
    };
  });

  remedy("GATE001", "explain the pod, and make it healthy", async () => {
    const ns = await world.namespace({ gates: true });
    await ns.service("web");
    await ns.ingress("web");
    await ns.hostname("web");
    await ns.deployment("web", { replicas: 1, podAnnotations: { [behaviourAnnotations.healthy]: "false" } });
    return {
      printed: found(new RegExp(`^${ns.name}/`), "gates"),
      says: /pod waits for \S+: (\S+)\. .*Health checks failed/,
      async follow({ commands, named: [pod] }) {
        expect(await paste(world, commands.at(-1))).toContain("Health checks failed");
        await ns.annotate(kinds.pods, pod, { [behaviourAnnotations.healthy]: "true" });
      },
      works: () => ns.readyPods("web", 1),
    };
  });

  remedy("GATE002", "restart the workload", async () => {
    const ns = await app({ gates: true });
    await ns.ingress("web");
    const gates = async () => (await ns.readyPods("web")).map(({ spec }) => spec.readinessGates?.length);
    return {
      printed: found(new RegExp(`^${ns.name}/`), "gates"),
      says: /Restart their workload/,
      follow: pasteAll(world),
      works: async () => expect(await gates()).toEqual([1, 1]),
    };
  });
});

describe("manifests", () => {
  const isServed = (ns: Space) => () => serving(world, ns, "web");

  remedy("ING001", "write the key that it suggests", async () => {
    const ns = await app();
    await ns.ingress("web", { annotations: { "healthcheck-pth": "/up" } });
    return {
      printed: found(`${ns.name}/web`, "manifests"),
      says: /"(\S+)" is not an annotation.* Did you mean (\S+)\?/,
      follow: (printed) => edit(printed, ...printed.named),
      works: () => expect(JSON.stringify(stackIn(world, `${ns.name}/web`).groups)).toContain('"/up"'),
    };
  });

  remedy("ING002", "lower the order", async () => {
    const ns = await app();
    await ns.ingress("all", { annotations: { "group.name": "edge", "group.order": "1" }, paths: { "/": "web" } });
    await ns.ingress("web", { annotations: { "group.name": "edge", "group.order": "2" }, paths: { "/api": "web" } });
    return {
      printed: found(`${ns.name}/web`, "manifests"),
      says: /Give this Ingress a lower group.order/,
      follow: (printed) => edit(printed, 'order: "2"', 'order: "0"'),
      works: () => serving(world, ns, "web", { path: "/api" }),
    };
  });

  remedy("ING003", "write one of the choices", async () => {
    const ns = await app();
    await ns.ingress("web", { annotations: { scheme: "sideways" } });
    return {
      printed: found(`${ns.name}/web`, "manifests"),
      says: /\b(internal)\b/,
      follow: (printed) => edit(printed, "scheme: sideways", `scheme: ${printed.named[0]}`),
      works: isServed(ns),
    };
  });

  remedy("ING004", "end a pause", async () => {
    const ns = await app();
    await ns.ingress("web", { annotations: { "ballast/paused": "true" } });
    return {
      printed: found(`${ns.name}/web`, "manifests"),
      says: /Remove the annotation/,
      follow: pasteAll(world),
      works: isServed(ns),
    };
  });
});

describe("the same sentences elsewhere", () => {
  for (const command of ["plan", "explain ingress/web"]) {
    remedy("Paused", `paste what ${command} prints`, async () => {
      const ns = await app();
      await ns.ingress("web", { annotations: { "ballast/paused": "true" } });
      const printed = async () =>
        /held \(Paused\).*\n.*/.exec(await paste(world, `ballast ${command} -n ${ns.name}`))?.[0];
      return {
        printed,
        says: /Remove the annotation/,
        follow: pasteAll(world),
        works: () => serving(world, ns, "web"),
      };
    });
  }

  remedy("UnknownAnnotation", "write the key that kubectl's warning suggests", async () => {
    await registerServiceWebhooks(world);
    const ns = await app();
    await ns.ingress("web");
    let key = "alb.ingress.kubernetes.io/healthcheck-pth";
    const annotate = (flags = "") =>
      paste(world, `kubectl -n ${ns.name} annotate ingress web ${key}=/up ${flags} 2>&1`);
    return {
      printed: async () => /^Warning: .*/m.exec(await annotate("--dry-run=server --overwrite"))?.[0],
      says: /Did you mean (\S+)\?/,
      follow({ named }) {
        [key] = named;
        return annotate();
      },
      works: () => expect(JSON.stringify(stackIn(world, `${ns.name}/web`).groups)).toContain('"/up"'),
    };
  });
});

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

describe("what is left behind", () => {
  async function orphaned() {
    const ns = await app();
    await ns.ingress("web");
    await serving(world, ns, "web");
    await world.controller.stop();
    await ns.patch(kinds.ingresses, "web", { metadata: { finalizers: null } });
    await ns.delete(kinds.ingresses, "web");
    await world.controller.start();
    return `${ns.name}/web`;
  }
  let stack: string;
  beforeAll(async () => {
    stack = await orphaned();
  });
  const orphan = (says: RegExp, kind: keyof typeof nothing) => () => ({
    printed: found(/./, "orphans"),
    says,
    follow: pasteAll(world),
    works: () => expect(stackIn(world, stack)[kind]).toEqual([]),
  });
  remedy("ORPH001", "delete the load balancer", orphan(/and delete it/, "balancers"));
  remedy("ORPH002", "delete the binding and the target group", orphan(/Delete it\./, "groups"));
  remedy("ORPH003", "delete the security group", orphan(/Delete it\./, "securityGroups"));

  remedy("ORPH002", "wait for the load balancer to go", async () => {
    const left = await orphaned();
    return {
      printed: found(/./, "orphans"),
      says: /Delete it once its load balancer is gone/,
      async follow() {
        for (const code of ["ORPH001", "ORPH002", "ORPH003"]) {
          const text = await found(/./, "orphans")(code);
          await pasteAll(world)({ text, commands: commandsIn(text) });
        }
      },
      works: () => expect(stackIn(world, left)).toEqual(nothing),
    };
  });

  remedy("FIN001", "start the controller, when resources are left", async () => {
    const ns = await app();
    await ns.ingress("web");
    await serving(world, ns, "web");
    await world.controller.stop();
    await ns.delete(kinds.ingresses, "web");
    return {
      printed: found(`${ns.name}/web`, "finalizers"),
      says: /Check that the controller runs, and read the object's Events/,
      async follow({ commands: [events] }) {
        expect(await paste(world, events)).toContain("Ingress/web");
        await world.controller.start();
      },
      works: () => expect(stackIn(world, `${ns.name}/web`)).toEqual(nothing),
    };
  });

  remedy("FIN001", "remove the finalizer, when nothing is left in AWS", async () => {
    const ns = await app();
    await world.controller.stop();
    await ns.ingress("web");
    await ns.patch(kinds.ingresses, "web", { metadata: { finalizers: ["ingress.k8s.aws/resources"] } });
    await ns.delete(kinds.ingresses, "web");
    return {
      printed: found(`${ns.name}/web`, "finalizers"),
      says: /remove the finalizer/,
      follow: pasteAll(world),
      works: () => ns.gone(kinds.ingresses, "web"),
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
    const accelerators = await addAccelerators(world);
    const ns = await world.namespace();
    await eventually(() => world.kube.create(accelerators, { metadata: { namespace: ns.name, name: "edge" } }));
    return {
      printed: found(`kube-system/${name}`, "takeover"),
      says: /Until then Ballast stays idle/,
      async follow({ commands: [list] }) {
        expect(await paste(world, list)).toContain("edge");
        await ns.delete(accelerators, "edge");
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
