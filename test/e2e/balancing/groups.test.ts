import { describe, expect, test } from "vitest";
import { configMaps, ingresses } from "../../../src/api/resources.ts";
import {
  afterEachWrite,
  annotate,
  answerOf,
  answers,
  nothing,
  only,
  serving,
  settled,
  stackIn,
} from "../../support/balancers.ts";
import { behaviourAnnotations, eventually, useWorld } from "../../support/world.ts";

const flags = [
  "--controllers=load-balancers",
  "--replacement-overlap=1s",
  "--aws-api-throttle=Elastic Load Balancing v2:.=1000:1000",
];
const world = useWorld({ controller: { flags } });
const hostOf = (name: string) => ({ host: `${name}.example.com` });

/** A group whose members each have a host, and share one backend. */
async function groupOf(names: string[], shared: Record<string, string> = {}) {
  const space = await world.namespace();
  await space.app("web");
  const join = (name: string, annotations = {}, paths = { "/": "web" }) =>
    space.ingress(name, {
      ...hostOf(name),
      paths,
      annotations: { "group.name": space.name, ...shared, ...annotations },
    });
  for (const name of names) await join(name);
  const hostname = await space.hostname(names[0] ?? "");
  for (const name of names) await space.hostname(name);
  await settled(world, `ingress:${space.name}`);
  return { space, hostname, join, now: () => stackIn(world, space.name) };
}

describe.concurrent("members of a group", () => {
  test("an invalid member keeps its rules and its authentication while the others continue", async () => {
    const https = { "listen-ports": '[{"HTTPS": 443}]' };
    world.aws.acm.addCertificate({ domains: ["*.example.com"] });
    const { space, hostname, join } = await groupOf(["shop"], https);
    const at = (name: string, path = "/") => ({ ...hostOf(name), port: 443, path });
    const login = {
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: "login" },
      stringData: { clientID: "a", clientSecret: "b" },
    };
    const url = "https://id.example/x";
    const oidc = (secretName: string) => ({
      "auth-type": "oidc",
      "auth-idp-oidc": JSON.stringify({
        issuer: url,
        authorizationEndpoint: url,
        tokenEndpoint: url,
        userInfoEndpoint: url,
        secretName,
      }),
    });
    await space.apply(login);
    await join("blog", oidc("login"));
    await answers(world, hostname, at("blog"), "login, blog-web");
    const seen = afterEachWrite(world, () => answerOf(world, hostname, at("blog")));

    const breakages: [RegExp, () => Promise<unknown>][] = [
      [
        /certificate.*blog\.nowhere\.test/,
        () =>
          space.ingress("blog", {
            host: "blog.nowhere.test",
            paths: { "/": "web" },
            annotations: { "group.name": space.name, ...https, ...oidc("login") },
          }),
      ],
      [/Secret.*absent/, () => join("blog", oidc("absent"))],
      [
        /healthcheck-interval-seconds.*soon/,
        () => join("blog", { ...oidc("login"), "healthcheck-interval-seconds": "soon" }),
      ],
    ];
    for (const [index, [warning, breakIt]] of breakages.entries()) {
      await breakIt();
      await space.event(ingresses, "blog", warning);
      await join(`a-${index}`);
      await answers(world, hostname, at(`a-${index}`), `a-${index}-web`);
    }
    expect(seen()).toEqual(["login, blog-web"]);
  });

  test("a member that disagrees on a shared setting gets an Event that says with whom, and blocks no deletion", async () => {
    const [one, two] = ["one", "two"].map(
      (name) => world.aws.ec2.addSecurityGroup({ vpcId: world.network.vpc.id, name }).id,
    );
    const { space, hostname, join, now } = await groupOf(["a", "b"], { "security-groups": one ?? "" });
    await join("c", { "security-groups": `${one},${two}` });
    await space.event(ingresses, "c", new RegExp(`Warning.*${space.name}/[ab]`));
    await space.delete(ingresses, "a");
    await space.gone(ingresses, "a");
    expect(["a", "c"].map((name) => answerOf(world, hostname, hostOf(name)))).toEqual(["404", "404"]);
    expect(only(now().balancers).securityGroupIds).toEqual([one]);
  });

  test("a member whose rule or certificate AWS refuses holds up no other", async () => {
    const { space, hostname, join } = await groupOf(["a"]);
    const fault = world.aws.faults.inject({
      operation: "CreateRule",
      match: (input) => JSON.stringify(input).includes("b-refused.example.com"),
      effect: { error: "ValidationError", message: "The host is not valid" },
    });
    await join("b-refused");
    await join("c", {
      "certificate-arn": "arn:aws:acm:us-west-2:111122223333:certificate/00000000-0000-0000-0000-000000000000",
    });
    await space.event(
      ingresses,
      "b-refused",
      /Warning FailedDeployModel: Could not create rule.*The host is not valid/,
    );
    await space.event(ingresses, "c", /Warning FailedDeployModel.*CertificateNotFound/);
    await join("d");
    await answers(world, hostname, hostOf("d"), "d-web");
    expect(await space.warnings(ingresses, "a")).toEqual([]);
    fault.remove();
    await annotate(space, "b-refused", { "group.order": "1" });
    await answers(world, hostname, hostOf("b-refused"), "b-refused-web");
  });

  test("a refused member's listener is not made and deleted at every retry", async () => {
    const { space, join, now } = await groupOf(["a"]);
    const match = (input: unknown) => JSON.stringify(input).includes("b-restless.example.com");
    const fault = world.aws.faults.inject({ operation: "CreateRule", match, effect: { error: "ValidationError" } });
    const creations = () =>
      world.aws.calls.filter(({ operation, input }) => operation === "CreateListener" && input.Port === 8088);
    await join("b-restless", { "listen-ports": '[{"HTTP": 8088}]' });
    await eventually(() => expect([creations().length, now().listeners.length]).toEqual([2, 1]));
    // Any further pass will do, and this Warning shows that one has ended.
    await annotate(space, "a", { "ballast/pasued": "true" });
    await space.event(ingresses, "a", /Warning UnknownAnnotation.*Did you mean ballast\/paused/);
    expect(creations()).toHaveLength(2);
    fault.remove();
    await annotate(space, "b-restless", { "healthcheck-path": "/up" });
    await eventually(() => expect(now().listeners).toHaveLength(2));
    await space.hostname("b-restless");
  });

  test("a member that Kubernetes will not let Ballast update holds up no other", async () => {
    const { space, hostname, join } = await groupOf(["a"]);
    const apiVersion = "admissionregistration.k8s.io/v1";
    const metadata = { name: "frozen" };
    const resourceRules = [{ apiGroups: ["*"], apiVersions: ["*"], operations: ["UPDATE"], resources: ["ingresses"] }];
    const validations = [{ expression: "object.metadata.name != 'b-frozen'", message: "It is frozen" }];
    await space.apply(
      {
        apiVersion,
        kind: "ValidatingAdmissionPolicy",
        metadata,
        spec: { matchConstraints: { resourceRules }, validations },
      },
      {
        apiVersion,
        kind: "ValidatingAdmissionPolicyBinding",
        metadata,
        spec: { policyName: "frozen", validationActions: ["Deny"] },
      },
    );
    // A policy takes a moment to come into force.
    const probe = await world.namespace();
    const spec = { ingressClassName: "nginx", rules: [hostOf("probe")] };
    await probe.apply({ apiVersion: "networking.k8s.io/v1", kind: "Ingress", metadata: { name: "b-frozen" }, spec });
    await eventually(() => expect(annotate(probe, "b-frozen", { at: String(Date.now()) })).rejects.toThrow(/frozen/));
    await join("b-frozen");
    await space.event(ingresses, "b-frozen", /Warning FailedDeployModel.*It is frozen/);
    await join("c");
    await answers(world, hostname, hostOf("c"), "c-web");
    expect([answerOf(world, hostname, hostOf("b-frozen")), await space.warnings(ingresses, "a")]).toEqual(["404", []]);
  });

  test("a member whose move to another group is stuck holds up no deletion", async () => {
    const { space, hostname } = await groupOf(["a", "b"]);
    await answers(world, hostname, hostOf("a"), "a-web");
    await annotate(space, "a", { "group.name": "nowhere", subnets: "absent-one, absent-two" });
    await space.event(ingresses, "a", /Warning.*absent-one/);
    await space.delete(ingresses, "b");
    await space.gone(ingresses, "b");
    expect(["a", "b"].map((name) => answerOf(world, hostname, hostOf(name)))).toEqual(["a-web", "404"]);
  });

  test("a generated binding's Warning reaches the member that it serves, and no other", async () => {
    const { space, join } = await groupOf(["a"]);
    const match = (input: unknown) => JSON.stringify(input).includes("-barred-");
    world.aws.faults.inject({ operation: "RegisterTargets", match, effect: "deny" });
    await space.app("barred");
    await join("b", {}, { "/": "barred" });
    await space.event(
      ingresses,
      "b",
      /Warning.*TargetGroupBinding .*-barred-.*Allow elasticloadbalancing:RegisterTargets/,
    );
    expect(await space.warnings(ingresses, "a")).toEqual([]);
  });

  test("adding and removing members never misroutes the others, and their rules keep their ARNs", async () => {
    const names = Array.from({ length: 8 }, (_, index) => `m${index}`);
    const { space, hostname, join, now } = await groupOf(names);
    const others = names.slice(1);
    for (const name of others) await answers(world, hostname, hostOf(name), `${name}-web`);
    const arns = now()
      .rules.slice(1)
      .map(({ arn }) => arn);
    const seen = afterEachWrite(world, () => others.map((name) => answerOf(world, hostname, hostOf(name))).join());
    await space.delete(ingresses, "m0");
    await space.gone(ingresses, "m0");
    await join("a-first");
    await eventually(() =>
      expect(now().rules.map(({ priority, tags }) => [priority, tags["ingress.k8s.aws/resource"]])).toEqual(
        names.map((_, index) => [index + 1, `80:${index + 1}`]),
      ),
    );
    await settled(world, `ingress:${space.name}`, (inputs) => inputs.includes("a-first"));
    expect(seen()).toEqual([others.map((name) => `${name}-web`).join()]);
    expect(
      now()
        .rules.slice(1)
        .map(({ arn }) => arn),
    ).toEqual(arns);
  });

  test("a new backend takes requests only once it is healthy, and the old one is then deleted", async () => {
    const { space, hostname, join, now } = await groupOf(["shop"]);
    await serving(world, space, "shop", hostOf("shop"), "web");
    const seen = afterEachWrite(world, () => answerOf(world, hostname, hostOf("shop")));
    await space.app("next", { podAnnotations: { [behaviourAnnotations.healthy]: "false" } });
    await join("shop", {}, { "/": "next" });
    await eventually(() => expect(only(now().rules).actions[0]?.ForwardConfig?.TargetGroups).toHaveLength(2));
    expect(answerOf(world, hostname, hostOf("shop"))).toBe("shop-web");
    await space.deployment("next");
    await eventually(() => expect(now().groups.map(({ name }) => name)).toEqual([expect.stringContaining("-next-")]));
    expect(seen()).toEqual(["shop-web", "shop-next"]);
  });

  test("the rule that a member leaves behind is deleted with its move as the cause", async () => {
    const { space } = await groupOf(["shop", "news"]);
    await annotate(space, "news", { "group.name": `${space.name}-other` });
    const deletions = () =>
      world.controller.changes.filter(
        ({ operation, subject }) => operation === "DeleteRule" && subject.namespace === space.name,
      );
    await eventually(() => expect(only(deletions()).cause.detail).toContain(`Ingress ${space.name}/news`));
  });

  test("an Ingress that joins a group is served by its old load balancer until the new one serves", async () => {
    const space = await world.namespace();
    await space.app("web");
    await space.ingress("web");
    const old = await serving(world, space, "web");
    const match = ({ Name }: { Name?: unknown }) => String(Name).startsWith("k8s-joined-");
    const fault = world.aws.faults.inject({
      operation: "CreateLoadBalancer",
      match,
      effect: { error: "TooManyLoadBalancers" },
    });
    await annotate(space, "web", { "group.name": "joined" });
    await space.event(ingresses, "web", /Normal ReplacingLoadBalancer/);
    await space.event(ingresses, "web", /Warning.*TooManyLoadBalancers/);
    expect([await space.hostname("web"), answerOf(world, old)]).toEqual([old, "web-web"]);
    fault.remove();
    await eventually(async () => expect(await space.hostname("web")).not.toBe(old));
    expect(answerOf(world, await space.hostname("web"))).toBe("web-web");
    await eventually(async () =>
      expect((await space.get(ingresses, "web")).metadata.finalizers).toEqual(["group.ingress.k8s.aws/joined"]),
    );
    expect(stackIn(world, `${space.name}/web`)).toEqual(nothing);
  });
});

test.each([
  ["targetGroupsPerLoadBalancer", /TooManyUniqueTargetGroups/],
  ["rulesPerLoadBalancer", /TooManyRules/],
] as const)("at the quota %s a group still shrinks, and the member that waited then fits", async (quota, warning) => {
  const usual = world.aws.quotas[quota];
  world.aws.quotas[quota] = 3;
  const { space, hostname, join, now } = await groupOf(["a", "b", "c"]);
  const mark = world.mark();
  await join("d");
  await space.event(ingresses, "d", warning);
  await join("b", {}, { "/b": "web" });
  await answers(world, hostname, { ...hostOf("b"), path: "/" }, "404");
  await answers(world, hostname, { ...hostOf("b"), path: "/b" }, "b-web");
  await space.delete(ingresses, "a");
  await answers(world, hostname, hostOf("d"), "d-web");
  await eventually(() => expect(now().groups).toHaveLength(3));
  expect(mark.writes().filter(({ operation }) => operation === "CreateTargetGroup")).toHaveLength(1);
  world.aws.quotas[quota] = usual;
});

test("with its stored state lost, a group keeps every rule that no valid member accounts for", async () => {
  const { space, hostname, join } = await groupOf(["a", "b"]);
  await answers(world, hostname, hostOf("b"), "b-web");
  await world.controller.stop();
  for (const { metadata } of await world.kube.list(configMaps, { labelSelector: "ballast/state" })) {
    await world.kube.delete(configMaps, metadata);
  }
  await annotate(space, "b", { "listen-ports": "[" });
  await join("c");
  await world.controller.start();
  await answers(world, hostname, hostOf("c"), "c-web");
  await settled(world, `ingress:${space.name}`);
  expect(answerOf(world, hostname, hostOf("b"))).toBe("b-web");
});
