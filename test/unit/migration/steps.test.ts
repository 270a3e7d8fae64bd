import { expect, test } from "vitest";
import { unheldLease } from "../../../src/migration/decide/blockers.ts";
import { stepsFor } from "../../../src/migration/decide/steps.ts";
import { masked } from "../../../src/migration/decide/values.ts";
import { ballastsElsewhere, whyNotLeading } from "../../../src/migration/subjects.ts";

const lease = { isEnabled: true, namespace: "kube-system", name: "aws-load-balancer-controller-leader" };

function workload({
  replicas = 1,
  ready = replicas,
  tool = "manifests",
  hostNetwork = false,
  failurePolicy = "Fail",
} = {}) {
  const status = { observedGeneration: 1, replicas, updatedReplicas: replicas, availableReplicas: ready };
  return {
    ...{ lease, manager: { tool }, isRunning: replicas > 0, pods: [], ref: { namespace: "kube-system" } },
    deployment: { metadata: { generation: 1 }, spec: { replicas, template: { spec: { hostNetwork } } }, status },
    webhooks: [{ webhooks: [{ failurePolicy }] }],
  };
}

const factsOf = (rest: object) => ({ controller: "load-balancers", upstream: workload(), shared: [], ...rest });
const actions = (direction, rest: object) => stepsFor(direction, factsOf(rest), {}).map(({ action }) => action);

test("the webhooks of a side that has no ready pod are turned off before the other side is started", () => {
  expect(
    actions("rollback", { upstream: workload({ replicas: 0 }), ballast: workload({ ready: 0 }) }).slice(0, 2),
  ).toEqual(["disable-webhooks", "start"]);
  expect(actions("apply", { upstream: workload({ ready: 0 }) }).slice(0, 2)).toEqual(["disable-webhooks", "install"]);
  expect(actions("apply", {})[0]).toBe("install");
});

test("the failure policies are still set under GitOps on the host's network, and after Helm was cut short", () => {
  const tool = "argo-cd";
  expect(
    actions("apply", {
      upstream: workload({ tool, replicas: 0, hostNetwork: true }),
      ballast: workload({ tool, failurePolicy: "Ignore" }),
    }),
  ).toContain("configure");
  const ballastRelease = { status: "pending-upgrade", labels: { "ballast/migration": "v1-installed" } };
  expect(actions("apply", { ballast: workload(), ballastRelease })).toContain("configure");
});

test("an upstream that runs and renews no Lease blocks", () => {
  const now = Date.parse("2026-01-01T12:00:00Z");
  const codes = (renewTime?: string) =>
    unheldLease(factsOf({ lease: renewTime && { spec: { renewTime } } }), now).map(({ code }) => code);
  expect([codes(), codes("2026-01-01T11:00:00Z"), codes("2026-01-01T11:59:58Z")]).toEqual([
    ["LeaseNotHeld"],
    ["LeaseNotHeld"],
    [],
  ]);
});

test("a Ballast that does not lead, or that lives elsewhere, is never reported as done", async () => {
  const flags = { given: new Map([["leader-election-namespace", ["kube-system"]]]) };
  const ballast = {
    ...workload(),
    program: "ballast",
    controllers: ["load-balancers"],
    flags,
    ref: { namespace: "own" },
  };
  const under = (spec: object, annotations = {}) =>
    whyNotLeading({ get: async () => ({ metadata: { annotations }, spec }) }, ballast, "load-balancers");
  expect(await under({ holderIdentity: "ballast-migration-v1" })).toMatchObject([
    { code: "NobodyLeads", fix: "Release it." },
  ]);
  expect(await under({ holderIdentity: "a", acquireTime: "t" }, { "ballast/acquire-time": "t" })).toEqual([]);
  expect(ballastsElsewhere(factsOf({}), [ballast])).toMatchObject([{ code: "BallastElsewhere" }]);
});

test("credentials are masked for printing, and references to them are not", () => {
  const plain = { AWS_WEB_IDENTITY_TOKEN_FILE: "/var/token", AWS_REGION: "eu-west-1" };
  const rest = (key: string, login: string) => ({
    env: { ...plain, AWS_SECRET_ACCESS_KEY: key, HTTPS_PROXY: `http://${login}@proxy:3128` },
    extraEnvSecrets: { API_TOKEN: { name: "keys", key: "token" } },
    initContainers: [{ env: [{ name: "DB_PASSWORD", value: key }] }],
  });
  expect(masked(rest("abc", "me:pw"))).toEqual(rest("REDACTED", "REDACTED"));
});
