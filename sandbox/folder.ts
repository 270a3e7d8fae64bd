import { closeSync, openSync, writeSync } from "node:fs";
import { mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { messageOf, UserError } from "../src/common/errors.ts";
import { shellWord } from "../src/common/text.ts";
import type { DataPlane } from "./dataplane/index.ts";
import { tryLock } from "./host/lock.ts";
import type { Teardown } from "./host/teardown.ts";
import type { Sandbox } from "./index.ts";

/** The kubeconfig names its cluster so, and the env file starts with it. */
const signature = "ballast-sandbox";

/** Takes a user's folder for one sandbox, unless that would overwrite their own files or a running sandbox's. */
export async function claimFolder(dir: string, teardown: Teardown): Promise<void> {
  const remedy = "Give --dir another folder.";
  const lock = join(dir, ".sandbox-lock");
  const locked = await mkdir(dir, { recursive: true })
    .then(() => tryLock(lock))
    .catch((error: unknown) => {
      throw new UserError(`${dir} cannot be written (${messageOf(error)}). ${remedy}`);
    });
  if (!locked) throw new UserError(`Another sandbox is running in ${dir}. ${remedy}`);
  teardown.add(() => rm(lock, { force: true }));

  for (const path of [join(dir, "kubeconfig"), join(dir, "env")]) {
    const content = await readFile(path, "utf8").catch((error: NodeJS.ErrnoException) =>
      error.code === "ENOENT" ? signature : "",
    );
    if (!content.includes(signature)) throw new UserError(`${path} exists, and no sandbox wrote it. ${remedy}`);
  }
  // Scripts wait for it to appear.
  await rm(join(dir, "env"), { force: true });
}

/** Appends each call to aws-calls.jsonl before its caller gets the reply. */
export function recordCalls({ aws, cluster }: Sandbox, teardown: Teardown): void {
  const file = openSync(join(cluster.dir, "aws-calls.jsonl"), "w");
  const unsubscribe = aws.onCall((call) => writeSync(file, `${JSON.stringify({ version: 1, ...call })}\n`));
  teardown.add(() => {
    unsubscribe();
    closeSync(file);
  });
}

/** Puts a certificate into ACM, and gives the variables that lead a shell to it and to the load balancers. */
export async function publishDataPlane({ aws, cluster }: Sandbox, plane: DataPlane): Promise<Record<string, string>> {
  const { arn } = aws.acm.addCertificate({ domains: ["example.com", "*.example.com"] });
  const file = join(cluster.dir, "sandbox-certificate.pem");
  await writeFile(file, await plane.certificateOf(arn));
  return { SANDBOX_PROXY: plane.proxy, SANDBOX_CERTIFICATE: file, CERTIFICATE_ARN: arn };
}

/** Writes the file that points a shell at the sandbox, whole or not at all, and gives its path. */
export async function writeEnvFile(
  sandbox: Sandbox,
  programs: readonly string[],
  more: Readonly<Record<string, string>>,
): Promise<string> {
  const variables = {
    ...sandbox.env,
    // Version 1 of the AWS CLI does not read AWS_REGION.
    AWS_DEFAULT_REGION: sandbox.aws.region,
    CLUSTER_NAME: sandbox.clusterName,
    VPC_ID: sandbox.network.vpc.id,
    ...more,
  };
  const lines = [
    `# ${signature}: read this with the shell's "." command.`,
    "unset AWS_PROFILE AWS_SESSION_TOKEN",
    ...Object.entries(variables).map(([name, value]) => `export ${name}=${shellWord(value)}`),
    ...programs.map((one) => `command -v ${basename(one)} >/dev/null || PATH="$PATH":${shellWord(dirname(one))}`),
  ];
  const path = join(sandbox.cluster.dir, "env");
  await writeFile(`${path}.partial`, `${lines.join("\n")}\n`);
  await rename(`${path}.partial`, path);
  return path;
}
