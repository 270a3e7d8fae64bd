// docs/integrations/terraform.md, with OpenTofu and the AWS provider against moto.
import { readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { EKS } from "@aws-sdk/client-eks";
import { IAM } from "@aws-sdk/client-iam";
import { expect, test } from "vitest";
import { runProgram } from "../../sandbox/host/process.ts";
import { packagePath } from "../../src/common/package-path.ts";
import { fileOf } from "../e2e-long/integrations/support.ts";
import { startMoto } from "../moto/moto.ts";
import { policies } from "../support/chart.ts";
import { forThisFile } from "../support/cluster.ts";
import { folderForTest } from "../support/loopback.ts";
import { installTofu } from "./programs.ts";

const moto = forThisFile(startMoto);
const region = "us-west-2";

async function tofuWith(file: string) {
  const dir = folderForTest(Object.fromEntries(["role.tf", file].map((name) => [name, fileOf("terraform", name)])));
  symlinkSync(packagePath("charts"), join(dir, "charts"));
  const program = await installTofu();
  const env = {
    ...process.env,
    HOME: dir,
    AWS_REGION: region,
    AWS_ENDPOINT_URL: moto.endpoint,
    TF_VAR_cluster_name: "production",
  };
  const tofu = (...args: string[]) => runProgram(program, [`-chdir=${dir}`, ...args], { env });
  // The provider is packaged under Terraform's name for it.
  const plugins = join(program, "..", "..", "plugins");
  const source = `${readdirSync(plugins)[0]}/hashicorp/aws`;
  writeFileSync(join(dir, "versions.tf"), `terraform {\n required_providers {\n aws = { source = "${source}" }\n}\n}`);
  await tofu("init", `-plugin-dir=${plugins}`);
  return tofu;
}

test("IRSA: the role has the chart's policies, and trusts only Ballast's ServiceAccount", async () => {
  const config = { region, endpoint: moto.endpoint };
  const [iam, eks] = [new IAM(config), new EKS(config)];
  const { cluster } = await eks.createCluster({
    name: "production",
    roleArn: "arn:aws:iam::123456789012:role/eks",
    resourcesVpcConfig: {},
  });
  const Url = cluster.identity.oidc.issuer;
  const provider = await iam.createOpenIDConnectProvider({ Url, ClientIDList: ["sts.amazonaws.com"] });
  const tofu = await tofuWith("irsa.tf");
  await tofu("apply", "-auto-approve");

  const RoleName = "ballast-production";
  const { Role } = await iam.getRole({ RoleName });
  expect(await tofu("output", "-raw", "role_arn")).toBe(Role.Arn);
  const issuer = Url.replace("https://", "");
  expect(JSON.parse(decodeURIComponent(Role.AssumeRolePolicyDocument)).Statement).toEqual([
    {
      Effect: "Allow",
      Action: "sts:AssumeRoleWithWebIdentity",
      Principal: { Federated: provider.OpenIDConnectProviderArn },
      Condition: {
        StringEquals: {
          [`${issuer}:sub`]: "system:serviceaccount:kube-system:ballast",
          [`${issuer}:aud`]: "sts.amazonaws.com",
        },
      },
    },
  ]);
  const attached = {};
  for (const { PolicyArn, PolicyName } of (await iam.listAttachedRolePolicies({ RoleName })).AttachedPolicies) {
    const { PolicyVersion } = await iam.getPolicyVersion({ PolicyArn, VersionId: "v1" });
    attached[PolicyName.replace(`${RoleName}-`, "")] = JSON.parse(decodeURIComponent(PolicyVersion.Document));
  }
  expect(attached).toEqual(policies);
});

test("Pod Identity: the plan has the role, its policies and the association", async () => {
  const plan = await (await tofuWith("pod-identity.tf"))("plan", "-no-color");
  expect(plan).toMatch(/aws_eks_pod_identity_association.ballast will be created.*service_account += "ballast"/s);
  expect(plan).toMatch(/pods\.eks\.amazonaws\.com.*Plan: 6 to add/s);
});
