import fc from "fast-check";
import { expect, test } from "vitest";
import { targetGroupAttributes } from "../../../sandbox/aws/elb/attributes.ts";
import type { StackId } from "../../../src/balancing/model/stack-id.ts";
import { canonicalJson } from "../../../src/common/digest.ts";
import { forThisFile } from "../../support/cluster.ts";
import { balancedService, ingress, path } from "../../support/sources.ts";
import { type Objects, startRig } from "./rig.ts";

const rig = forThisFile(async () => {
  const started = await startRig();
  started.aws.acm.addCertificate({ domains: ["*.example.com"] });
  return {
    ...started,
    named: ["one", "two"].map((name) => started.aws.acm.addCertificate({ domains: [`${name}.test`] }).arn),
  };
});
const numRuns = Number(process.env.BALLAST_PROPERTY_RUNS ?? 8);

type Choices = Record<string, string>[];
/** Takes one entry from each list. */
const mix = (...lists: Choices[]) =>
  fc
    .tuple(...lists.map((list) => fc.constantFrom(...list)))
    .map((parts): Record<string, string> => Object.assign({}, ...parts));

function groups() {
  const url = "https://id.example/x";
  const oidc = JSON.stringify({
    issuer: url,
    authorizationEndpoint: url,
    tokenEndpoint: url,
    userInfoEndpoint: url,
    secretName: "login",
  });
  const both = '[{"HTTP": 80}, {"HTTPS": 443}]';
  const shared = mix(
    [{ scheme: "internal" }, { scheme: "internal" }, { scheme: "internal" }, { scheme: "internet-facing" }],
    [
      {},
      { "listen-ports": both },
      { "listen-ports": both, "ssl-redirect": "443", "certificate-arn": rig.named.join() },
      {
        "listen-ports": '[{"HTTPS": 80}]',
        "certificate-arn": rig.named[1] ?? "",
        "ssl-policy": "ELBSecurityPolicy-TLS13-1-2-2021-06",
      },
    ],
    [{}, { tags: "team=a,tier=web" }, { tags: "team=b" }],
    [{}, { "load-balancer-attributes": "idle_timeout.timeout_seconds=90,routing.http2.enabled=false" }],
  );
  // A group keeps these when a member that set them leaves, so only the member that stays through every edit sets them.
  const kept = mix(
    [{}, { "inbound-cidrs": "10.0.0.0/8, 192.168.1.1/24" }, { "ip-address-type": "dualstack" }],
    [{}, {}, { "enable-frontend-nlb": "true", "frontend-nlb-scheme": "internal" }],
  );
  const weighted = [
    ["web", 30],
    ["api", 70],
  ].map(([serviceName, weight]) => ({ serviceName, servicePort: 80, weight }));
  const own = mix(
    [{ "target-type": "ip" }, { "target-type": "instance" }],
    [
      {},
      { "healthcheck-path": "/up", "success-codes": "200-299", "healthy-threshold-count": "4" },
      { "backend-protocol": "HTTPS" },
    ],
    [{}, { "target-group-attributes": "deregistration_delay.timeout_seconds=30,stickiness.enabled=true" }],
    [{}, { "auth-type": "oidc", "auth-idp-oidc": oidc }],
    [
      {},
      {
        "transforms.web":
          '[{"type": "url-rewrite", "urlRewriteConfig": {"rewrites": [{"regex": "^/a", "replace": "/"}]}}]',
      },
    ],
    [{}, { "group.order": "-1" }],
    [
      {
        "actions.act":
          '{"type": "redirect", "redirectConfig": {"statusCode": "HTTP_302", "host": "elsewhere.example"}}',
      },
      { "actions.act": '{"type": "fixed-response", "fixedResponseConfig": {"statusCode": "403"}}' },
      { "actions.act": JSON.stringify({ type: "forward", forwardConfig: { targetGroups: weighted } }) },
    ],
  );
  const paths = fc.uniqueArray(
    fc.tuple(fc.constantFrom("/", "/a", "/a/b", "/c"), fc.constantFrom("web:80", "api:80", "act:use-annotation")),
    {
      selector: ([at]) => at,
      minLength: 1,
    },
  );
  const members = fc.uniqueArray(fc.tuple(fc.constantFrom("x", "y", "z"), fc.constantFrom("x", "y"), own, paths), {
    selector: ([name]) => name,
    minLength: 1,
  });
  return fc.tuple(shared, kept, members).map(([common, ofFirst, list]) =>
    list.map(([name, host, annotations, routes], index) => {
      // AWS cannot weigh groups that are sticky by themselves.
      const { "target-group-attributes": _sticky, ...unstuck } = annotations;
      const chosen = annotations["actions.act"]?.includes("forward") ? unstuck : annotations;
      return ingress(index === 0 ? "w" : name, {
        host: `${host}.example.com`,
        annotations: {
          "group.name": "edge",
          ...common,
          ...(index === 0 && ofFirst),
          ...chosen,
          ...(!common["listen-ports"] && { "auth-type": "none" }),
        },
        paths: routes.map(([at, to]) => path(at, to)),
      });
    }),
  );
}

function networkServices() {
  const annotations = mix(
    [{ scheme: "internal" }, { scheme: "internal" }, { scheme: "internet-facing" }],
    [{ "nlb-target-type": "ip" }, { "nlb-target-type": "instance" }],
    [{}, { "ssl-cert": rig.named.join() }, { "ssl-cert": rig.named[1] ?? "", "backend-protocol": "ssl" }],
    [{}, { "healthcheck-protocol": "http", "healthcheck-path": "/up", "healthcheck-interval": "20" }],
    [{}, { "proxy-protocol": "*" }, { "target-group-attributes": "preserve_client_ip.enabled=true" }],
    [{}, { attributes: "load_balancing.cross_zone.enabled=true", "additional-resource-tags": "team=a" }],
  );
  const port = fc.record({ port: fc.constantFrom(80, 443, 53), protocol: fc.constantFrom("TCP", "TCP", "UDP") });
  const ports = fc.uniqueArray(port, { selector: (one) => one.port, minLength: 1 });
  return fc
    .tuple(annotations, ports, fc.constantFrom(undefined, ["10.0.0.0/8"]))
    .map(([chosen, list, loadBalancerSourceRanges]) =>
      balancedService("edge", {
        annotations: chosen,
        spec: {
          loadBalancerSourceRanges,
          ports: list.map((one) => ({ ...one, name: `p${one.port}`, targetPort: 8080, nodePort: 30_000 + one.port })),
        },
      }),
    );
}

/** The stack as AWS has it, with resource IDs in the place of all that is random or follows from a name. */
function stateOf({ live, backendGroupId }: Awaited<ReturnType<typeof rig.apply>>["diffInput"]) {
  const byId = <T extends { resourceId: string }>(items: readonly T[]) =>
    Object.fromEntries(items.map((one) => [one.resourceId, one]));
  const names = new Map([
    ...[...live.targetGroups, ...live.balancers].map(({ arn, resourceId }) => [arn, resourceId] as const),
    ...live.securityGroups.map(({ id }) => [id, "managed"] as const),
    [backendGroupId, "backend"],
  ]);
  const bindings = Object.fromEntries(live.bindings.map(({ spec }) => [names.get(spec.targetGroupARN ?? ""), spec]));
  const { targetGroups, listeners } = rig.aws.elb;
  const groups = live.targetGroups.map((group) => ({
    ...group,
    attributes: targetGroupAttributes(targetGroups.get(group.arn)),
  }));
  expect(listeners.size).toBe(live.balancers.flatMap((balancer) => balancer.listeners).length);
  const state = {
    balancers: byId(live.balancers),
    groups: byId(groups),
    securityGroups: live.securityGroups,
    bindings,
  };
  const unordered = ["inbound", "certificates", "securityGroups", "subnets", "groups"];
  return JSON.parse(JSON.stringify(state), (key, value) => {
    if (["arn", "name", "dnsName", "privateIpv4", "ipv6"].includes(key)) return undefined;
    // A rule's tag keeps the priority that it was created with.
    if (key === "ingress.k8s.aws/resource") return value.replace(/^(\d+):\d+$/, "$1");
    if (unordered.includes(key) && Array.isArray(value)) return value.map(canonicalJson).sort();
    return names.get(value) ?? value;
  });
}

const requests = ["x", "y"].flatMap((host) =>
  ["/", "/a", "/a/b", "/c"].map((at) => ({ host: `${host}.example.com`, path: at })),
);

/** What each request meets on each listener of the application load balancers. */
function routes() {
  const { elb } = rig.aws;
  const listeners = [...elb.listeners.values()].filter(({ protocol }) => protocol.startsWith("HTTP"));
  return new Map(
    listeners.flatMap(({ loadBalancerArn, port, protocol }) =>
      requests.map((request) => {
        const route = elb.route({ loadBalancer: loadBalancerArn, port, ...request });
        const met = [
          route?.actions.map(({ Type }) => Type),
          route?.action?.FixedResponseConfig?.StatusCode,
          route?.targetGroups.map(({ group }) => group.arn),
          route?.path,
        ];
        return [`${loadBalancerArn} ${protocol}:${port} ${request.host}${request.path}`, JSON.stringify(met)] as const;
      }),
    ),
  );
}

async function checkEdit(
  stack: StackId,
  [before, after, crashAfter]: [Objects, Objects, number],
  remove: () => Promise<unknown>,
) {
  try {
    const fresh = stateOf((await rig.apply(stack, after)).diffInput);
    await remove();
    await rig.apply(stack, before);
    const [old, seen] = [routes(), [] as Map<string, string>[]];
    const stopWatching = rig.aws.onCall(({ write }) => void (write && seen.push(routes())));
    // `apply` returns only once a reconcile over freshly read state writes nothing.
    const edited = await rig.apply(stack, after, { crashAfter }).finally(stopWatching);
    expect(stateOf(edited.diffInput)).toEqual(fresh);
    const final = routes();
    const strays = seen.flatMap((met) =>
      [...met].filter(
        ([key, route]) => old.has(key) && final.has(key) && route !== old.get(key) && route !== final.get(key),
      ),
    );
    expect(strays.map(([key, route]) => ({ key, route, old: old.get(key), final: final.get(key) }))).toEqual([]);
  } finally {
    await remove();
  }
  expect([rig.aws.elb.loadBalancers.size, rig.aws.elb.targetGroups.size]).toEqual([0, 0]);
}

const crashes = fc.integer({ min: 1, max: 25 });

test("editing one group into another ends as creating it does, through a crash, and no request strays on the way", async () => {
  const stack: StackId = { source: "ingress", name: "edge" };
  const property = fc.asyncProperty(fc.tuple(groups(), groups(), crashes), (edit) =>
    checkEdit(stack, edit, () => rig.apply(stack, [])),
  );
  await fc.assert(property, { seed: 1, numRuns, endOnFailure: true });
}, 600_000);

test("editing one Service into another ends as creating it does, through a crash", async () => {
  const stack: StackId = { source: "service", name: "shop/edge" };
  const gone = { ...balancedService("edge"), isDeleting: true };
  const property = fc.asyncProperty(fc.tuple(networkServices(), networkServices(), crashes), (edit) =>
    checkEdit(stack, edit, () => rig.apply(stack, gone)),
  );
  await fc.assert(property, { seed: 1, numRuns, endOnFailure: true });
}, 600_000);

test("a forecast names the writes that are then made", async () => {
  const stack: StackId = { source: "ingress", name: "edge" };
  const property = fc.asyncProperty(groups(), async (objects) => {
    const { now, later } = await rig.plan(stack, objects);
    const { reconciles } = await rig.apply(stack, objects, { startsCold: true });
    const named = (steps: typeof now) => steps.map(({ write, resource }) => `${write.operation} ${resource}`).sort();
    expect(named([...now, ...later])).toEqual(named(reconciles.flat()));
  });
  await fc.assert(property, { seed: 2, numRuns, endOnFailure: true });
  await rig.apply(stack, []);
}, 600_000);
