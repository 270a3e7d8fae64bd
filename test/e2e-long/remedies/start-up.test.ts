// What the chart and `ballast run` say before anything is reconciled.
import { once } from "node:events";
import { createServer } from "node:net";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { baseValues, chart, helm, renderText } from "../../support/chart.ts";
import { commandsIn, paste, remedy } from "../../support/remedies/index.ts";
import { useWorld } from "../../support/world.ts";

const world = useWorld({ bare: true, webhook: false, permissions: "all", controller: false, nodes: 2 });

describe("the chart", () => {
  /** @param mend gives the values that follow the advice, which must then show in what is rendered */
  function refusal(values: object, says: RegExp, mend: (...named: string[]) => object, shows: string) {
    remedy("chart", JSON.stringify(values), () => {
      let given = values;
      return {
        printed: () =>
          renderText(given).then(
            () => undefined,
            ({ message }) => message,
          ),
        says,
        follow({ named }) {
          given = mend(...named);
        },
        works: async () => expect(await renderText(given)).toContain(shows),
      };
    });
  }
  const groups = { autoDiscovery: { clusterName: "sandbox" } };
  const existing = { serviceAccount: { create: false } };
  const twoAccounts = { ...groups, serviceAccount: { name: "one" }, rbac: { serviceAccount: { name: "two" } } };
  const noElection = { extraArgs: { "enable-leader-election": false } };
  const memory = (limit: string) => ({ resources: { limits: { memory: limit } } });

  refusal({ autoscaling: { enabled: true } }, /so set (\w+)/, (key) => ({ [key]: 3 }), "replicas: 3");
  refusal({ vpa: { enabled: true } }, /follows resources.limits.memory, so set that/, () => memory("2Gi"), "2Gi");
  refusal({ awsAccessKeyID: "a" }, /name it in (\w+)/, (key) => ({ [key]: "my-keys" }), "my-keys");
  refusal({ awsSecretAccessKey: "a" }, /name it in (\w+)/, (key) => ({ [key]: "my-keys" }), "my-keys");
  refusal(
    { secretKeyRefNameOverride: "a" },
    /keys in (\w+)/,
    (key) => ({ [key]: { AWS_ACCESS_KEY_ID: { name: "my-keys", key: "id" } } }),
    "my-keys",
  );
  refusal({ rbac: { pspEnabled: true } }, /Remove that value/, () => ({}), "kind: Deployment");
  refusal({ rbac: { clusterScoped: false } }, /Remove that value/, () => ({}), "kind: ClusterRole");
  refusal({ service: { type: "NodePort" } }, /Remove that value/, () => ({}), "kind: Service");
  refusal(
    { image: { repository: "eks/aws-load-balancer-controller" } },
    /Set it, and image.tag, to your build/,
    () => ({ image: { repository: "localhost/mine", tag: "1" } }),
    "localhost/mine:1",
  );
  refusal(memory("512m"), /Write it as in (\w+)/, memory, "512Mi");
  refusal(
    twoAccounts,
    /set autoscaler\.(\w+)=true/,
    (key) => ({ ...twoAccounts, autoscaler: { [key]: true } }),
    'serviceAccountName: "two"',
  );
  refusal(
    { loadBalancers: { enabled: false } },
    /Set autoDiscovery.clusterName/,
    () => ({ ...groups, loadBalancers: { enabled: false } }),
    "--controllers=autoscaler",
  );
  refusal(
    existing,
    /Set its serviceAccount\.(\w+)/,
    (key) => ({ serviceAccount: { create: false, [key]: "mine" } }),
    'serviceAccountName: "mine"',
  );
  refusal(
    { ...noElection, replicaCount: 2 },
    /or set (\w+)=(\d)/,
    (key, count) => ({ ...noElection, [key]: Number(count) }),
    "replicas: 1",
  );
  refusal({ clusterName: "" }, /need (\w+)\. Set it/, (key) => ({ [key]: "prod" }), "--cluster-name=prod");

  test("the commands in its notes run as pasted, after an install and an upgrade", async () => {
    const options = { values: baseValues, kubeconfig: world.env.KUBECONFIG };
    const [rollout] = commandsIn(await helm(["install", "ballast", chart], options));
    expect(await paste(world, rollout)).toContain("successfully rolled out");
    const crds = commandsIn(await helm(["upgrade", "ballast", chart], options)).find((line) => line.includes("crds"));
    expect(await paste(world, crds)).toContain("targetgroupbindings.elbv2.k8s.aws serverside-applied");
  });
});

describe("ballast run", () => {
  beforeAll(async () => {
    await world.cluster.kubectl(["apply", "--server-side", "--force-conflicts", "-f", `${chart}/crds`]);
  });
  type Start = { flags?: string[]; env?: Record<string, string | undefined> };

  /** @param mend gives what to start it with instead */
  function error(
    title: string,
    cause: () => Start | Promise<Start>,
    says: RegExp,
    mend: (...named: string[]) => Start,
  ) {
    remedy("start-up", title, async () => {
      let given = await cause();
      const controller = await world.newController();
      onTestFinished(() => controller.stop());
      const start = () =>
        controller.start({ flags: ["--controllers=load-balancers", ...(given.flags ?? [])], env: given.env ?? {} });
      return {
        printed: () =>
          start().then(
            () => undefined,
            ({ message }) => message,
          ),
        says,
        follow({ named }) {
          given = mend(...named);
        },
        works: () => expect(controller.logs.map(({ msg }) => msg).join()).toContain("Leading"),
      };
    });
  }
  const flags = (...all: string[]) => ({ flags: all });
  const given =
    (...all: string[]) =>
    () =>
      flags(...all);

  error("a misspelt flag", given("--drift-intervl=1m"), /Did you mean (\S+)\?/, (flag) => flags(`${flag}=1m`));
  error("a misspelt gate", given("--feature-gates=ALBSingleSubnets=true"), /Did you mean (\w+)\?/, (gate) =>
    flags(`--feature-gates=${gate}=true`),
  );
  error("a switch with its value apart", given("--delete-orphans", "false"), /Write (--\S+)\./, flags);
  error("a duration without a unit", given("--drift-interval=60"), /\b(\d+[sm])\b/, (value) =>
    flags(`--drift-interval=${value}`),
  );
  error("no cluster name", given("--cluster-name="), /need (--[\w-]+)\. Pass it/, (flag) => flags(`${flag}=sandbox`));
  error(
    "an ownership tag",
    given("--default-tags=elbv2.k8s.aws/cluster=a,team=b"),
    /Remove it from (--[\w-]+)/,
    (flag) => flags(`${flag}=team=b`),
  );
  error(
    "a tag in two flags",
    given("--default-tags=team=b", "--external-managed-tags=team"),
    /Remove it from one/,
    () => flags("--default-tags=team=b"),
  );
  error(
    "a zone for a region",
    () => flags(`--aws-region=${world.aws.region}a`),
    /Write (--[\w-]+) or/,
    (flag) => flags(`${flag}=${world.aws.region}`),
  );
  error("another account's VPC", given("--aws-vpc-id=vpc-0123456789abcdef0"), /Check (--[\w-]+),/, (flag) =>
    flags(`${flag}=${world.network.vpc.id}`),
  );
  error(
    "no kubeconfig",
    () => ({ env: { KUBECONFIG: "/nonexistent" } }),
    /Name one with (--\w+)/,
    (flag) => ({ ...flags(`${flag}=${world.env.KUBECONFIG}`), env: { KUBECONFIG: "/nonexistent" } }),
  );
  error("an unknown context", given("--context=prod"), /Choose one with (--\w+): (\S+)\./, (flag, name) =>
    flags(`${flag}=${name}`),
  );
  const both = "--controllers=load-balancers,autoscaler";
  error(
    "groups without a tag",
    given(both, "--node-group-auto-discovery=k8s.io/cluster-autoscaler/enabled"),
    /as in (asg:\S+)\./,
    (spec) => flags(both, `--node-group-auto-discovery=${spec}`),
  );
  error(
    "a placeholder in a group's tag",
    given(both, "--node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/<CLUSTER>"),
    /Put the cluster's name in its place/,
    () => flags(both, "--node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/sandbox"),
  );
  error("a Lease's name", given("--leader-election-id=My_Lease"), /cannot be the name of a Lease\. .*lower/i, () =>
    flags("--leader-election-id=my-lease"),
  );
  error(
    "no webhook certificate",
    given("--webhook-bind-port=9443", "--webhook-cert-dir=/nonexistent"),
    /or pass (\S+) to serve no webhook/,
    (flag) => flags(flag, "--webhook-cert-dir=/nonexistent"),
  );
  error(
    "a port in use",
    async () => {
      const server = createServer().listen(0, "127.0.0.1");
      onTestFinished(() => void server.close());
      await once(server, "listening");
      return flags(`--metrics-bind-addr=127.0.0.1:${server.address().port}`);
    },
    /Choose another with (--[\w-]+)/,
    (flag) => flags(`${flag}=127.0.0.1:${world.controller.ports.metrics}`),
  );
  error(
    "a denied read of the VPC",
    () => {
      world.aws.iam.setPolicy("ballast", {
        Statement: [{ Effect: "Allow", NotAction: "ec2:DescribeVpcs", Resource: "*" }],
      });
      onTestFinished(() => world.aws.iam.setPolicy("ballast", undefined));
      return flags("--aws-vpc-id=", "--aws-vpc-tags=Name=sandbox");
    },
    /Allow (\S+) in the IAM policy/,
    (...Action) => {
      world.aws.iam.setPolicy("ballast", { Statement: [{ Effect: "Allow", Action, Resource: "*" }] });
      return flags("--aws-vpc-id=", "--aws-vpc-tags=Name=sandbox");
    },
  );
});
