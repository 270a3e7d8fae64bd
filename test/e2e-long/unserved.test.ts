// Manifests that are not served as their authors expect: each shows everywhere, and its remedy clears it.
import { beforeAll, expect, test } from "vitest";
import { ingressClasses, ingresses, services } from "../../src/api/resources.ts";
import { ballast } from "../support/command.ts";
import { findingOn, pasteAll, remedy, warningOn } from "../support/remedies/index.ts";
import { eventually, type Space, useWorld } from "../support/world.ts";
import { addDeployment, expectHealth, revoke, said } from "./on-call.ts";

const flags = ["--controllers=load-balancers"];
const world = useWorld({ controller: { flags } });
beforeAll(() => addDeployment(world, flags));

const on = (kind: string, { name: namespace }: Space, name = "web") => warningOn(world, { kind, namespace, name });
const balancerOf = (hostname: string) =>
  [...world.aws.elb.loadBalancers.values()].find(({ dnsName }) => dnsName === hostname);

async function withApp() {
  const space = await world.namespace();
  await space.app("web", { replicas: 1 });
  return space;
}

async function expectShown(space: Space, resource, health: string, text: RegExp) {
  await expectHealth(space, resource, "web", health);
  for (const args of [["doctor", "--check=controllers,manifests"], ["explain", `${resource.kind}/web`], ["plan"]])
    expect(await said(world, ...args, "-n", space.name)).toMatch(text);
}

const ingress = (ingressClassName?: string, annotations = {}, more = {}) => ({
  apiVersion: "networking.k8s.io/v1",
  kind: "Ingress",
  metadata: { name: "web", annotations: { "alb.ingress.kubernetes.io/target-type": "ip", ...annotations } },
  spec: { ingressClassName, defaultBackend: { service: { name: "web", port: { number: 80 } } }, ...more },
});

for (const [title, manifest, text] of [
  ["a mistyped class", ingress("abl"), /InvalidClass|ING003.*"abl" does not exist/],
  ["no class", ingress(), /InvalidClass|ING003.*names no class/],
  ["a mistyped annotation", ingress(undefined, { "kubernetes.io/ingress.class": "albb" }), /InvalidClass|ING003.*albb/],
] as const) {
  remedy("InvalidClass", `replace ${title}`, async () => {
    const space = await withApp();
    await space.apply(manifest);
    await expectShown(space, ingresses, "Failed", text);
    return {
      printed: on("Ingress", space),
      says: /name the class alb/,
      follow: pasteAll(world),
      works: () => Promise.all([space.hostname("web"), expectHealth(space, ingresses, "web", undefined)]),
    };
  });
}

remedy("InvalidClass", "create the only class", async () => {
  const space = await withApp();
  await world.root.delete(ingressClasses, "alb");
  await space.apply(ingress("alb"));
  return {
    printed: on("Ingress", space),
    says: /create one/,
    follow: pasteAll(world),
    works: () => space.hostname("web"),
  };
});

test("plan -f finds a mistyped class before it is applied", async () => {
  const { code, stdout } = await ballast(world, ["plan", "-f", "-"], { input: JSON.stringify(ingress("abl")) });
  expect([code, stdout]).toEqual([2, expect.stringContaining("! InvalidClass")]);
});

test("InvalidClass goes when another controller shows itself, even while Ballast is down", async () => {
  const [published, defined] = [await world.namespace(), await world.namespace()];
  await Promise.all([published.apply(ingress("kong")), defined.apply(ingress("nginx"))]);
  for (const space of [published, defined]) await expectHealth(space, ingresses, "web", "Failed");
  const status = { loadBalancer: { ingress: [{ ip: "192.0.2.1" }] } };
  await world.kube.patch(ingresses, { namespace: published.name, name: "web" }, { status }, { subresource: "status" });
  await expectHealth(published, ingresses, "web", undefined);
  await world.controller.stop();
  await world.kube.create(ingressClasses, { metadata: { name: "nginx" }, spec: { controller: "k8s.io/nginx" } });
  await world.controller.start();
  await expectHealth(defined, ingresses, "web", undefined);
});

remedy("TlsNotServed", "add a certificate and the port", async () => {
  const space = await withApp();
  await space.apply(ingress("alb", {}, { tls: [{ hosts: ["shop.example.com"] }] }));
  await expectShown(space, ingresses, "Failed", /is served only over HTTP/);
  const { arn } = balancerOf(await space.hostname("web"));
  return {
    printed: on("Ingress", space),
    says: /a certificate for "(\S+)" in ACM/,
    follow(printed) {
      world.aws.acm.addCertificate({ domains: [...printed.named] });
      return pasteAll(world)(printed);
    },
    async works() {
      await expectHealth(space, ingresses, "web", undefined);
      const made = world.aws.writes().filter(({ input }) => input.LoadBalancerArn === arn && input.Port);
      expect(made.map(({ input }) => input.Protocol)).toContain("HTTPS");
    },
  };
});

async function chartService() {
  const space = await world.namespace();
  const metadata = { name: "web", annotations: { "service.beta.kubernetes.io/aws-load-balancer-type": "nlb" } };
  const ports = [{ port: 80, targetPort: 8080 }];
  const spec = { type: "LoadBalancer", loadBalancerClass: "service.k8s.aws/nlb", selector: { app: "web" }, ports };
  await space.apply({ apiVersion: "v1", kind: "Service", metadata, spec });
  await space.deployment("web", { replicas: 1 });
  return { space, hostname: await space.hostname("web", services) };
}

remedy("SchemeDefaulted", "make it public", async () => {
  const { space } = await chartService();
  await expectShown(space, services, "Warning", /is internal, because the Service states no scheme/);
  return {
    printed: on("Service", space),
    says: /To open it to the internet, .* set (\S+)=(internet-facing)/,
    follow: ({ named: [key, value] }) => space.annotate(services, "web", { [key]: value }),
    works: async () => expect(balancerOf(await space.hostname("web", services)).scheme).toBe("internet-facing"),
  };
});

remedy("ING005", "keep it internal", async () => {
  const { space, hostname } = await chartService();
  return {
    printed: findingOn(world, `${space.name}/web`, "--check=manifests"),
    says: /To keep it as it is/,
    follow: pasteAll(world),
    async works() {
      await expectHealth(space, services, "web", undefined);
      expect(await space.hostname("web", services)).toBe(hostname);
    },
  };
});

remedy("FactUnreadable", "grant the Secret, with no restart", async () => {
  await revoke(world, "clusterrole/ballast-load-balancers", "secrets");
  const space = await withApp();
  const stringData = { clientID: "id", clientSecret: "hunter2" };
  await space.apply({ apiVersion: "v1", kind: "Secret", metadata: { name: "login" }, stringData });
  const idp = "https://idp.example.com";
  const endpoints = { issuer: idp, authorizationEndpoint: idp, tokenEndpoint: idp, userInfoEndpoint: idp };
  const annotations = {
    "certificate-arn": world.aws.acm.addCertificate({ domains: ["login.example.com"] }).arn,
    "auth-type": "oidc",
    "auth-idp-oidc": JSON.stringify({ ...endpoints, secretName: "login" }),
  };
  await space.ingress("web", { annotations });
  await expectHealth(space, ingresses, "web", "Failed");
  const value = `{"namespace":"${space.name}","names":["login"]} to the chart value rbac.secrets`;
  await eventually(async () => expect(await said(world, "explain", `ingress/${space.name}/web`)).toContain(value));
  expect(await said(world, "doctor", "--check=controllers")).toMatch(/FAIL LEAD003 Ingress .*rbac.secrets/);
  expect(await said(world, "doctor", "--check=rbac")).toContain(value);
  return {
    printed: on("Ingress", space),
    says: /Or grant it now/,
    follow: pasteAll(world),
    async works() {
      await Promise.all([space.hostname("web"), expectHealth(space, ingresses, "web", undefined)]);
      expect(await said(world, "doctor", "--check=controllers,rbac")).toContain("2 checks passed");
    },
  };
});
