// One cluster that starts healthy, and is then broken in every way that doctor knows. The order matters.
import { writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import scalingPolicy from "../../../charts/ballast/iam/autoscaler.json" with { type: "json" };
import balancingPolicy from "../../../charts/ballast/iam/load-balancers.json" with { type: "json" };
import { findBinary } from "../../../sandbox/binaries/index.ts";
import { runProgram } from "../../../sandbox/host/process.ts";
import { addStandIn } from "../../../sandbox/stand-in.ts";
import { keyOf } from "../../../src/api/ref.ts";
import { deployments, serviceAccounts } from "../../../src/api/resources.ts";
import { type Code, checkNames, codes } from "../../../src/diagnosis/doctor/catalogue.ts";
import type { CheckResult } from "../../../src/diagnosis/doctor/run-checks.ts";
import { ballast, type CommandOptions, commandAccessKeyId } from "../../support/command.ts";
import { startRelay } from "../../support/relay.ts";
import { Scaling, stockPolicy } from "../../support/scaling.ts";
import { eventually, useWorld } from "../../support/world.ts";
import { by, detach, role } from "../../unit/cloudtrail/records.ts";
import * as faults from "./faults.ts";

const world = useWorld({ controller: { flags: ["--controllers=load-balancers"] } });
const s = new Scaling(world);
const chartPolicy = { Statement: [...balancingPolicy.Statement, ...scalingPolicy.Statement] };
const home = { namespace: "kube-system", name: "ballast" };

let relay: Awaited<ReturnType<typeof startRelay>>;
beforeAll(async () => {
  relay = await startRelay(world);
});
afterAll(() => relay.stop());

const command = (args: string[], { input, env }: CommandOptions = {}) =>
  ballast(world, args, { input, env: { KUBECONFIG: relay.kubeconfig, ...env } });

async function doctor(...args: string[]) {
  const { code, stdout, stderr } = await command(["doctor", "-o", "json", ...args]);
  expect(stdout, stderr).toMatch(/^\{/);
  const checks: CheckResult[] = JSON.parse(stdout).checks;
  const findings = checks.flatMap((check) => check.findings);
  const statuses = Object.fromEntries(checks.map(({ name, status }) => [name, status]));
  const of = (wanted: string) => findings.filter((finding) => finding.code === wanted);
  return { code, checks, findings, statuses, of, reasons: checks.flatMap(({ reasons }) => reasons) };
}

type Report = Awaited<ReturnType<typeof doctor>>;
type Expected = Partial<Record<Code, readonly [subjects: string[], text: RegExp]>>;

function expectFinding(report: Report, code: string, [subjects, text]: readonly [string[], RegExp]) {
  const found = report.of(code);
  expect([...new Set(found.map(({ subject }) => keyOf(subject)))].sort()).toEqual(
    subjects.map((one) => expect.stringMatching(`^${one}$`)),
  );
  expect(found.map(({ evidence, fix, commands }) => [evidence, fix, ...commands].join(" ")).join("\n")).toMatch(text);
}

async function expectAimedCommands(expected: string[], ...args: string[]) {
  const AWS_SHARED_CREDENTIALS_FILE = join(world.cluster.dir, "credentials");
  await writeFile(
    AWS_SHARED_CREDENTIALS_FILE,
    `[prod]\naws_access_key_id=${commandAccessKeyId}\naws_secret_access_key=none\n`,
  );
  const context = `--context=${(await world.cluster.kubectl(["config", "current-context"])).trim()}`;
  const env = {
    AWS_PROFILE: "prod",
    AWS_SHARED_CREDENTIALS_FILE,
    AWS_ACCESS_KEY_ID: undefined,
    AWS_REGION: "eu-north-1",
  };
  const { stdout } = await command(["doctor", "-ojson", "--patience=0s", context, ...args], { env });
  const findings = (JSON.parse(stdout).checks as CheckResult[]).flatMap((check) => check.findings);
  const aimed = new RegExp(
    `^(aws .* --region us-west-2 --profile prod|((printf .* \\| )?kubectl|AWS_PROFILE=prod ballast) .* ${context})$`,
    "s",
  );
  expect(findings.map(({ code }) => code)).toEqual(expect.arrayContaining(expected));
  for (const { code, evidence, fix, commands } of findings) {
    expect(commands.length, code).toBeGreaterThan(0);
    for (const one of commands) expect(one, code).toMatch(aimed);
    expect(`${evidence} ${fix}`, code).not.toMatch(/(^| )(aws|kubectl|ballast) /);
  }
}

describe("a healthy cluster", () => {
  beforeAll(async () => {
    await addStandIn(world, "ballast", [faults.discovery], chartPolicy);
    await s.group("main", { suspended: ["AZRebalance"] });
    const shop = await world.namespace({ name: "shop", gates: true });
    await shop.service("web");
    await shop.ingress("web", { annotations: { scheme: "internet-facing" } });
    await shop.hostname("web");
    await shop.deployment("web");
    await shop.readyPods("web");
  });

  test("passes every check, under the chart's policies", async () => {
    const { code, findings, statuses } = await doctor();
    expect(findings).toEqual([]);
    expect(statuses).toEqual({
      ...Object.fromEntries(checkNames.map((name) => [name, "passed"])),
      takeover: "not-applicable",
    });
    expect(code).toBe(0);
  });

  test("a CloudTrail record is traced to its objects, and Ballast's write to its cause", async () => {
    const call = world.aws.writes().find(({ operation }) => operation === "RegisterTargets");
    const [balancer] = world.aws.elb.loadBalancers.values();
    const here = { awsRegion: world.aws.region };
    const records = [
      {
        ...detach,
        ...here,
        requestParameters: { attachmentId: balancer.zones[0].interfaceId.replace("eni-", "eni-attach-") },
      },
      by({ ...role("ballast"), accountId: "REDACTED" }, call?.userAgent ?? "", {
        ...here,
        eventName: call?.operation,
        eventTime: new Date(call?.time ?? 0).toISOString(),
        requestParameters: { targetGroupArn: call?.input.TargetGroupArn },
      }),
    ];
    await eventually(async () => {
      const { stdout } = await command(["explain", "--cloudtrail-event", "-"], {
        input: JSON.stringify(records),
      });
      expect(stdout).toMatch(
        /made by +Elastic Load Balancing itself.*?concerns +Ingress shop\/web of cluster sandbox/s,
      );
      expect(stdout).toMatch(/made by +Ballast\n.*ballast is its role.*TargetGroupBinding shop\/.*journal +.*because/s);
    });
  });

  test("a CloudTrail record is answered with no cluster and no credentials", async () => {
    const env = { KUBECONFIG: "/dev/null", AWS_ACCESS_KEY_ID: "" };
    const { code, stdout } = await command(["explain", "--cloudtrail-event=-"], {
      input: JSON.stringify(detach),
      env,
    });
    expect(stdout).toMatch(/Elastic Load Balancing itself.*worry\? +No\..*anything-but.*Not looked up: /s);
    expect(code).toBe(0);
  });

  test("without Service Quotas, its checks are shown as skipped and the exit is clean", async () => {
    world.aws.iam.setPolicy("no-quotas", {
      Statement: [{ Effect: "Allow", NotAction: "servicequotas:*", Resource: "*" }],
    });
    const { code, stdout } = await command(["doctor"], { env: { AWS_ACCESS_KEY_ID: "no-quotas" } });
    expect(stdout.match(/^skip .*/gm)).toEqual([
      "skip  Load balancer quotas (optional)",
      "skip  vCPU quotas (optional)",
    ]);
    expect(code).toBe(0);
  });

  test("what may not be read is not passed, and stops no other check", async () => {
    const Action = [
      "elasticloadbalancing:DescribeTargetHealth",
      "elasticloadbalancing:DescribeListeners",
      "autoscaling:DescribeScalingActivities",
      "iam:*",
      "servicequotas:*",
    ];
    world.aws.iam.setPolicy("narrow", {
      Statement: [
        { Effect: "Allow", Action: "*", Resource: "*" },
        { Effect: "Deny", Action, Resource: "*" },
      ],
    });
    const { code, stdout } = await command(["doctor"], { env: { AWS_ACCESS_KEY_ID: "narrow" } });
    const titled = (mark: string) => [...stdout.matchAll(new RegExp(`^${mark} +(.*)`, "gm"))].map(([, title]) => title);
    expect(titled("ok")).toEqual([
      "Controllers",
      "Webhook endpoints",
      "Webhook certificates",
      "Finalizers",
      "Zones of node groups",
      "Competing autoscalers",
      "Node groups",
      "Kubernetes permissions",
    ]);
    expect(titled("skip")).toHaveLength(10);
    expect(stdout).toMatch(/skip +vCPU quotas.*servicequotas:GetServiceQuota/s);
    expect(stdout).toContain("iam:SimulatePrincipalPolicy");
    expect(code).toBe(1);
  });
});

const underBallast: Expected = {
  LEAD001: [
    ["kube-system/aws-load-balancer-controller-leader", "kube-system/cluster-autoscaler"],
    /its last holder, "\S+", released it.*typed\/.* wait for one.*has ever taken.*Pod pending\//s,
  ],
  TGB001: [["bound/gone"], /no target group arn:.*kubectl delete targetgroupbinding -n bound gone/],
  TGB002: [["bound/idle", "bound/lost", "bound/twin", "bound/ungated"], /No listener forwards to target group idle/],
  TGB003: [["bound/lost"], /nothing/],
  TGB004: [["bound/twin"], /already binds/],
  TGB005: [["bound/hollow"], /NoPodsSelected: .*app=hollow, matches no pod/],
  GATE001: [["bound/gone", "bound/idle", "bound/never"], /1 pod waits for \S+\/gone: web-.*does not exist/],
  GATE002: [["bound/ungated"], /1 pod started before the binding.*rollout restart deployment\/plain.*-l app=plain/],
  HOOK001: [["closed"], /kube-system\/nothing does not exist.*refuses the widgets/],
  CERT001: [["ageing"], /expires in under 5 days/],
  CERT002: [["expired"], /expired at/],
  CERT003: [["distrusting"], /Secret kube-system\/tls/],
  ING001: [["typed/typo"], /Did you mean \S+healthcheck-path/],
  ING002: [["typed/second"], /can never match/],
  ING003: [["typed/classic", "typed/invalid"], /sideways/],
  ING004: [["shop/web"], /scheme/],
  ING005: [["typed/chart"], /is internal, because.*annotate service chart --overwrite \S+scheme=internal/],
  NET001: [["typed/narrow"], /needs 2 zones/],
  NET002: [
    ["vpc-.*"],
    /us-west-2c.*aws ec2 create-tags --resources subnet-\w+ --tags Key=kubernetes.io\/role\/elb,Value=1/,
  ],
  NET003: [["subnet-.*"], /10.0.32.0\/28 in us-west-2a has 7 free addresses of 11/],
  NET004: [["shop/.*"], /Exactly one security group/],
  ORPH001: [["k8s-old-site"], /Ingress old\/site.*delete-load-balancer/],
  ORPH002: [["k8s-old-web"], /delete-target-group/],
  ORPH003: [["k8s-old-sg"], /delete-security-group/],
  FIN001: [["typed/leaving"], /ingress.k8s.aws\/resources still holds it/],
  ASG001: [["pinned"], /pending, only us-west-2c.*warm pool/],
  ASG002: [["it's .*"], /suspend-processes '--auto-scaling-group-name=it'\\''s \$\(id\)/],
  ASG003: [["pinned"], /3 nodes in a row were launched in us-west-2a.*only in us-west-2c/],
  ASG004: [["bursty"], /3 nodes in a row/],
  ASG005: [["full"], /vCPU.*Service Quotas/],
  ASG007: [["open"], /both autoscalers/],
  ASG008: [["pending/huge-.*"], /cpu/i],
  ASG009: [["cluster-autoscaler-status"], /scaledownunneededtime.*delete-tags.*taint\/bad.*delete-tags/s],
  ASG010: [["capped", "full"], /"value":"--nodes=0:3:capped".*--max-size 2/s],
  IAM001: [["narrow"], /denies elasticloadbalancing:RegisterTargets\..*Deny statement/],
  IAM002: [["narrow"], /autoscaling:LaunchInstances/],
  RBAC001: [["kube-system/ballast"], /create pods\/eviction across the cluster/],
  QUOTA001: [
    ["k8s-shop-web-.*", "sg-.*", "sg-.*", "us-west-2"],
    /2 of 2 are used of the quota application-load-balancers.*--quota-code L-0EA8095F --desired-value 2/s,
  ],
  QUOTA002: [["us-west-2"], /of 5 vCPUs are used of the quota "Running On-Demand Standard.*--quota-code L-1216C47A/],
};

const underUpstream: Expected = {
  ASG001: [["pinned"], /The Cluster Autoscaler takes a group to be in one zone/],
  MOVE001: [["kube-system/cluster-autoscaler"], /--enable-proactive-scaleup/],
  MOVE002: [["devices/train", "typed/classic"], /waf-acl-id.*devices cannot be simulated/s],
  MOVE004: [["kube-system/cluster-autoscaler"], /--leader-elect=false/],
  RBAC001: [["kube-system/cluster-autoscaler"], /list\/watch\/get\/update nodes/],
};

/** These are in test/e2e-long. */
const elsewhere = ["LEAD002", "LEAD003", "LEAD004", "LEAD005", "TGB006"];

test("every code has a case here", () => {
  expect(
    [...new Set([...Object.keys({ ...underBallast, ...underUpstream }), "ASG006", "MOVE003", ...elsewhere])].sort(),
  ).toEqual(codes.toSorted());
});

describe("a broken cluster", () => {
  let report: Report;
  beforeAll(async () => {
    await world.controller.stop();
    await Promise.all([
      faults.breakBindings(world),
      faults.breakManifests(world),
      faults.breakWebhooks(world),
      faults.breakGroups(s),
      faults.addKarpenter(world),
      faults.breakRoles(world),
    ]);
    await faults.breakAccount(world);
    const deny = { Effect: "Deny", Action: "elasticloadbalancing:RegisterTargets", Resource: "*" };
    const policy = { Statement: [...balancingPolicy.Statement, ...stockPolicy().Statement, deny] };
    const roleArn = world.aws.iam.addRole({ name: "narrow", policy }).arn;
    await world.kube.patch(serviceAccounts, home, { metadata: { annotations: null } });
    world.aws.eks.podIdentities.push({
      associationId: "a-1",
      clusterName: "sandbox",
      namespace: home.namespace,
      serviceAccount: home.name,
      roleArn,
    });
    report = await doctor("--patience=0s");
  });

  test.each(Object.entries(underBallast))("%s is found, on its subjects alone", (code, expected) => {
    expectFinding(report, code, expected);
  });

  test("every finding has commands, with the flags of the cluster, region and profile that were examined", async () => {
    await expectAimedCommands(Object.keys(underBallast));
  });

  test("nothing else is found, and every check ran", () => {
    expect(report.findings.filter(({ code }) => !(code in underBallast))).toEqual([]);
    expect(report.checks.filter(({ name }) => name !== "takeover").flatMap(({ reasons }) => reasons)).toEqual([]);
    expect(report.code).toBe(2);
  });

  test("short waits are ordinary, -n keeps to a namespace, and no escape reaches the terminal", async () => {
    const { stdout } = await command([
      "doctor",
      "-n",
      "bound",
      "--ignore=tgb002",
      "--check=bindings,gates,manifests,zones",
    ]);
    expect(stdout).toMatch(/^FAIL {2}GATE001 {2}TargetGroupBinding bound\/gone holds pods/m);
    expect(stdout).toContain("$(id) \\u001b[2J");
    for (const absent of ["GATE001  TargetGroupBinding bound/idle", "TGB002", "typed/", "\u001b"])
      expect(stdout).not.toContain(absent);
  });

  test("the fixes work when they are pasted", async () => {
    const mended = ["TGB001", "HOOK001", "CERT003", "FIN001", "RBAC001"];
    const script = [
      ...mended.flatMap((code) => report.of(code).flatMap(({ commands }) => commands)),
      report.of("ASG010")[0].commands[0],
    ].join(" && ");
    const mayEvict = () =>
      world.cluster.kubectl([
        "auth",
        "can-i",
        "create",
        "pods",
        "--subresource=eviction",
        "--as=system:serviceaccount:kube-system:ballast",
      ]);
    await expect(mayEvict()).rejects.toThrow();
    const PATH = `${dirname(await findBinary("kubectl"))}:${process.env.PATH}`;
    await runProgram("/bin/sh", ["-c", script], { env: { ...world.env, PATH, HOME: world.cluster.dir } });
    const after = await doctor("--patience=0s", "--check=bindings,webhooks,certificates,finalizers,rbac,node-groups");
    expect(after.of("ASG010").map(({ subject }) => subject.name)).toEqual(["full"]);
    await eventually(async () => expect(await mayEvict()).toContain("yes"));
    expect(after.findings.filter(({ code }) => mended.includes(code))).toEqual([]);
  });

  test("an autoscaler that shares no Lease with Ballast is found", async () => {
    await faults.addUpstream(world);
    await expectAimedCommands(["ASG006"], "--check=autoscalers");
    const { of } = await doctor("--check=autoscalers");
    expect(of("ASG006")[0].commands).toEqual([
      "kubectl -n kube-system scale deployment cluster-autoscaler --replicas=0",
    ]);
  });
});

describe("with only upstream installed", () => {
  let report: Report;
  beforeAll(async () => {
    await world.kube.delete(deployments, home);
    await faults.disagreeWithUpstream(s);
    report = await doctor("--patience=0s");
  });

  test.each(Object.entries(underUpstream))("%s is found", (code, expected) => {
    expectFinding(report, code, expected);
  });

  test("what Ballast would write or hold is found", () => {
    const about = (name: string) => report.of("MOVE003").find(({ subject }) => keyOf(subject) === name)?.evidence;
    expect(about("typed/typo")).toMatch(/Ballast would create/);
    expect(about("shop/web")).toMatch(/scheme/);
  });

  test("where Ballast would scale otherwise than the Cluster Autoscaler is found, once that has had its time", async () => {
    const onGroups = ({ of }: Report) =>
      Object.fromEntries(
        of("MOVE003").flatMap(({ subject, evidence }) =>
          subject.kind === "NodeGroup" ? [[subject.name, evidence]] : [],
        ),
      );
    expect(onGroups(report)).toEqual({
      idle: expect.stringMatching(/would remove 1 node that the Cluster Autoscaler has not tainted/),
      marked: expect.stringMatching(/would keep node .*has tainted as unneeded: .*cpu/i),
      pinned: expect.stringMatching(/would update node group pinned \(size: 0 -> \d/),
    });
    expect(onGroups(await doctor("--check=takeover", "--patience=1h"))).toEqual({});
  });

  test("every finding has commands with those flags here too", async () => {
    await expectAimedCommands(["MOVE001", "MOVE002", "MOVE003", "MOVE004"], "--check=takeover");
  });

  test("the Cluster Autoscaler's own policy is enough for it", () => {
    expect(report.statuses.permissions).toBe("passed");
  });
});

test("none of this wrote to AWS", () => {
  const calls = world.aws.calls.filter(({ accessKeyId }) => accessKeyId === commandAccessKeyId);
  expect(calls.length).toBeGreaterThan(100);
  expect(calls.filter(({ write }) => write)).toEqual([]);
});

test("none of this asked Kubernetes to write", () => {
  expect(relay.requests.length).toBeGreaterThan(100);
  expect(relay.requests.filter((request) => !request.startsWith("GET "))).toEqual([]);
});
