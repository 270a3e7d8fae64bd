import { existsSync, readFileSync } from "node:fs";
import { isIPv6 } from "node:net";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import type { Cluster } from "@kubernetes/client-node/dist/config_types.js";
import { UserError } from "../common/errors.ts";
import type { User } from "./config-file.ts";

export interface ConfigOptions {
  readonly kubeconfig?: string;
  readonly context?: string;
  /** Defaults to the process's own. */
  readonly env?: NodeJS.ProcessEnv;
}

/** One cluster and the way to authenticate to it. */
export interface ClusterAccess {
  readonly cluster: Cluster;
  readonly user: User;
  /** For messages, as in `kubeconfig /home/me/.kube/config`. */
  readonly source: string;
  /** Undefined in a pod. */
  readonly context?: string;
  readonly contextNamespace: string;
  readonly ownNamespace: string;
}

/** Looks at `--kubeconfig`, `KUBECONFIG`, the pod and `~/.kube/config`, in that order, and assumes no server. */
export async function findCluster(options: ConfigOptions): Promise<ClusterAccess> {
  const { env = process.env } = options;
  // Kubernetes' name for where the volumes are, in a container that has no root file system of its own.
  const serviceAccountDir = `${env.CONTAINER_SANDBOX_MOUNT_POINT ?? ""}/var/run/secrets/kubernetes.io/serviceaccount`;
  const inPod = !!env.KUBERNETES_SERVICE_HOST && existsSync(join(serviceAccountDir, "token"));
  const namespaceFile = join(serviceAccountDir, "namespace");
  const podNamespace = inPod && existsSync(namespaceFile) ? readFileSync(namespaceFile, "utf8").trim() : "";
  const ownNamespace = podNamespace || "kube-system";

  let files = options.kubeconfig ? [options.kubeconfig] : (env.KUBECONFIG ?? "").split(delimiter).filter(Boolean);
  if (files.length === 0 && inPod && !options.context) {
    return { ...fromPod(env, serviceAccountDir), contextNamespace: ownNamespace, ownNamespace };
  }
  if (files.length === 0) files = [join(env.HOME || homedir(), ".kube", "config")];
  const present = files.filter((file) => existsSync(file));
  if (present.length === 0) {
    throw new UserError(`No kubeconfig at ${files.join(" or ")}. Name one with --kubeconfig or KUBECONFIG.`);
  }
  return { ...(await fromFiles(present, options.context)), ownNamespace };
}

function fromPod(env: NodeJS.ProcessEnv, dir: string): Pick<ClusterAccess, "cluster" | "user" | "source"> {
  const { KUBERNETES_SERVICE_HOST: host = "", KUBERNETES_SERVICE_PORT: port = "443" } = env;
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  return {
    cluster: { name: "pod", server, caFile: join(dir, "ca.crt"), skipTLSVerify: false },
    user: { name: "pod", tokenFile: join(dir, "token") },
    source: "the pod's service account",
  };
}

/** As kubectl merges files: the first to define a name wins. */
async function fromFiles(
  files: readonly string[],
  wanted: string | undefined,
): Promise<Omit<ClusterAccess, "ownNamespace">> {
  const source = `kubeconfig ${files.join(delimiter)}`;
  // A pod has no kubeconfig, and so never pays for the YAML parser.
  const configs = files.map((await import("./config-file.ts")).loadFile);
  const contexts = configs.flatMap((config) => config.contexts);
  const name = wanted || configs.find((config) => config.currentContext)?.currentContext;
  const context = contexts.find((candidate) => candidate.name === name);
  if (!context) {
    const remedy = contexts.length
      ? `Choose one with --context: ${contexts.map((known) => known.name).join(", ")}.`
      : "Name another file with --kubeconfig or KUBECONFIG.";
    throw new UserError(`The ${source} has no ${name ? `context "${name}"` : "current context"}. ${remedy}`);
  }
  const cluster = configs.flatMap((config) => config.clusters).find((known) => known.name === context.cluster);
  const users = configs.flatMap((config) => config.users);
  const user = context.user ? users.find((known) => known.name === context.user) : { name: "anonymous" };
  if (!cluster || !user) {
    const missing = cluster ? `user "${context.user}"` : `cluster "${context.cluster}"`;
    throw new UserError(`Context "${name}" names ${missing}, which the ${source} does not define. Add it there.`);
  }
  if (!/^https?:\/\//.test(cluster.server) || !URL.canParse(cluster.server)) {
    throw new UserError(`The server "${cluster.server}" in the ${source} is no URL. Write it as https://HOST:PORT.`);
  }
  return { cluster, user, source, context: name, contextNamespace: context.namespace || "default" };
}
