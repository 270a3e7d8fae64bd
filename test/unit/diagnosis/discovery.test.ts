import { join } from "node:path";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { startSimulatedAws } from "../../../sandbox/aws/index.ts";
import { parseManifests } from "../../../sandbox/manifests.ts";
import type { Manifest } from "../../../src/api/wire.ts";
import {
  accessForDevices,
  accessForGateways,
  accessForSurges,
  accessForTlsPolicies,
  accessNeededBy,
  allows,
  type PolicyRule,
} from "../../../src/diagnosis/doctor/rbac.ts";
import { readArguments } from "../../../src/diagnosis/session/flags.ts";
import { Session } from "../../../src/diagnosis/session/session.ts";
import { type ControllerName, controllerNames } from "../../../src/settings/controllers.ts";
import { renderText } from "../../support/chart.ts";
import { envForTest } from "../../support/loopback.ts";
import { refuse, stubCluster } from "../kube/stub-server.ts";

interface Scene {
  lists: Record<string, Partial<Manifest>[]>;
  sought?: ControllerName;
  /** Lists across namespaces are refused. */
  onlyAtHome?: boolean;
  flags?: string[];
}

async function sessionIn({ lists, sought, onlyAtHome, flags = [] }: Scene) {
  const { dir } = await stubCluster(({ url = "" }, response) => {
    const [, namespace, plural = "", query = ""] = /(?:namespaces\/([^/]+)\/)?([^/?]*)(\?.*)?$/.exec(url) ?? [];
    if (onlyAtHome && !namespace && plural === "deployments") return refuse(response, 403);
    const needsLabels = query.includes("labelSelector") && !query.includes("notin");
    const items = (lists[plural] ?? []).filter(
      ({ metadata }) => (!namespace || metadata?.namespace === namespace) && (!needsLabels || metadata?.labels),
    );
    response.end(JSON.stringify({ metadata: { resourceVersion: "1" }, items }));
  });
  const typed = readArguments([`--kubeconfig=${join(dir, "config")}`, ...flags], () => undefined);
  const session = await Session.open({ typed, sought, deployments: [], namespace: undefined, progress: () => {} });
  onTestFinished(() => session.close());
  return session;
}

function deployment(namespace: string, name: string) {
  return { metadata: { namespace, name }, spec: { template: { spec: { containers: [{ name, image: name }] } } } };
}

const [balancer, autoscaler] = ["aws-load-balancer-controller", "cluster-autoscaler"];
const deployments = [deployment("kube-system", balancer), deployment("tools", autoscaler), deployment("shop", "web")];

test.each<[string, Partial<Scene>, string[], boolean]>([
  ["an unlabelled controller elsewhere is found beside one at home", {}, [balancer, autoscaler], false],
  ["the search ends at home when only that controller is sought", { sought: "load-balancers" }, [balancer], false],
  [
    "the search goes on when the controller that is sought is not at home",
    { sought: "autoscaler" },
    [balancer, autoscaler],
    false,
  ],
  ["a user who may only look at home is told that there may be others", { onlyAtHome: true }, [balancer], true],
])("%s", async (_, scene, programs, isUnread) => {
  const { installations, installationsUnread } = await sessionIn({ lists: { deployments }, ...scene });
  expect(installations.map(({ program }) => program)).toEqual(programs);
  expect(installationsUnread !== undefined).toBe(isUnread);
});

test("a namesake in an application's namespace comes after the controller at home and one with its chart's labels", async () => {
  const labelled = deployment("tools", balancer);
  Object.assign(labelled.metadata, { labels: { "app.kubernetes.io/name": balancer } });
  const deployments = [deployment("apps", balancer), deployment("kube-system", balancer), labelled];
  const { installations } = await sessionIn({ lists: { deployments } });
  expect(installations.map(({ ref }) => ref.namespace)).toEqual(["kube-system", "tools", "apps"]);
});

test("node groups are not evaluated with the credentials of an account that lacks the cluster's nodes", async () => {
  const aws = await startSimulatedAws();
  onTestFinished(() => aws.close());
  envForTest({ AWS_ENDPOINT_URL: aws.endpoint, AWS_PROFILE: undefined });
  const nodes = [{ metadata: { name: "a" }, spec: { providerID: "aws:///us-west-2a/i-0123456789abcdef0" } }];
  const session = await sessionIn({ lists: { nodes }, flags: ["--nodes=0:3:main", "--aws-region=us-west-2"] });
  expect(await session.scaling()).toEqual({ state: "unread", reason: expect.stringContaining("AWS_PROFILE") });
});

let chart: (Manifest & { rules?: PolicyRule[] })[];
beforeAll(async () => {
  const values = { region: "eu-west-1", vpcId: "vpc-0123456789abcdef0", autoDiscovery: { clusterName: "sandbox" } };
  chart = parseManifests(await renderText({ ...values, image: { repository: "localhost/mirror/controller" } }));
});
const underTheChart = () => sessionIn({ lists: { deployments: chart.filter(({ kind }) => kind === "Deployment") } });

test("the chart's Deployment gives the name, region, VPC and groups, whatever its image is called", async () => {
  const session = await underTheChart();
  const { given, ignored } = session.flagsOf("load-balancers");
  expect(session.installations).toMatchObject([{ program: "ballast", controllers: controllerNames, isRunning: true }]);
  expect([given.get("cluster-name"), given.get("aws-vpc-id"), ignored]).toEqual([
    ["sandbox"],
    ["vpc-0123456789abcdef0"],
    [],
  ]);
  expect(await session.region()).toBe("eu-west-1");
  expect(session.flagsOf("autoscaler").given.get("node-group-auto-discovery")?.[0]).toContain(
    "cluster-autoscaler/sandbox",
  );
});

test("doctor requires every right that the chart grants, but for those that Ballast can do without", async () => {
  const [installation] = (await underTheChart()).installations;
  const needs = [
    ...controllerNames.flatMap((controller) => accessNeededBy(installation, controller)),
    ...accessForGateways(installation),
    ...accessForTlsPolicies(installation),
    ...accessForDevices(),
    ...accessForSurges(installation),
  ];
  const spare = chart
    .flatMap(({ rules = [] }) => rules)
    .flatMap((rule) =>
      rule.verbs.flatMap((verb) => (rule.resources ?? []).map((resource) => ({ rule, verb, resource }))),
    )
    .filter(
      ({ rule, verb, resource }) =>
        !needs.some((need) => allows({ ...rule, verbs: [verb], resources: [resource] }, need)),
    )
    .map(({ rule, resource }) => [resource, ...(rule.resourceNames ?? []).slice(0, 1)].join(" "));
  expect([...new Set(spare)].sort()).toEqual([
    "configmaps cluster-autoscaler-priority-expander",
    "configmaps cluster-autoscaler-status",
    "globalaccelerators",
    "mutatingwebhookconfigurations ballast",
    "validatingwebhookconfigurations ballast",
  ]);
});
