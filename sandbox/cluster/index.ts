import { mkdir, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { stringify } from "yaml";
import { z } from "zod";
import { findBinary } from "../binaries/index.ts";
import { runProgram } from "../host/process.ts";
import { createScratchFolder } from "../host/scratch.ts";
import { startOrUndo } from "../host/teardown.ts";
import { type ApiAccess, callApi, startApiServer } from "./api-server.ts";
import { type Site, startComponent } from "./component.ts";
import { type Egress, startEgress } from "./egress.ts";
import { startEtcd } from "./etcd.ts";

export interface ControlPlaneOptions {
  /** Receives `kubeconfig` and `logs/`, and is kept. By default they go to a temporary folder. */
  readonly dir?: string;
  readonly scheduler?: boolean;
  /** `true` runs the controllers that workloads need; a list runs those named. */
  readonly controllerManager?: boolean | readonly string[];
  readonly apiServerFlags?: readonly string[];
  readonly schedulerFlags?: readonly string[];
  /** Cuts the start short. */
  readonly signal?: AbortSignal;
  readonly onProgress?: (message: string) => void;
}

interface Named {
  readonly namespace: string;
  readonly name: string;
}

export interface ControlPlane extends ApiAccess {
  readonly dir: string;
  /** The path of a kubeconfig with every permission. */
  readonly kubeconfig: string;
  /** For what the API server does not allow, such as restoring an object with its UID. */
  readonly etcdUrl: string;
  readonly egress: Egress;
  /** Resolves, with what happened, should one of the programs end unasked. */
  readonly crashed: Promise<string>;
  /** Gives standard output, or rejects with what kubectl printed. */
  kubectl(args: readonly string[], input?: string): Promise<string>;
  /** A token of a ServiceAccount, which is made if missing. */
  tokenFor(account: Named): Promise<string>;
  /** Writes a kubeconfig for a ServiceAccount, which is made if missing, and gives its path. */
  kubeconfigFor(account: Named): Promise<string>;
  /** Joins a port (443 by default) of an existing Service to the first of these loopback ports that is listening. */
  routeWebhook(service: Named & { readonly port?: number }, ports: () => readonly number[]): Promise<void>;
  /** Kills the API server and starts it on the same port. It then refuses to resume watches from older versions. */
  restartApiServer(whileDown?: () => unknown): Promise<void>;
  /** Drops etcd's history. With `--watch-cache=false`, older watches and continued lists then get a 410. */
  compact(): Promise<void>;
  stop(): Promise<void>;
}

const workloadControllers = [
  "daemonset",
  "deployment",
  "disruption",
  "endpoints",
  "endpointslice",
  "garbage-collector",
  "job",
  "namespace",
  "persistentvolume-binder",
  "replicaset",
  "resourceclaim",
  "statefulset",
].map((name) => `${name}-controller`);

const clientFlags = ["--secure-port=0", "--leader-elect=false", "--kube-api-qps=2000", "--kube-api-burst=4000"];

/** Starts etcd and kube-apiserver, and the scheduler and controller manager when asked, all on 127.0.0.1. */
export function startControlPlane(options: ControlPlaneOptions = {}): Promise<ControlPlane> {
  return startOrUndo(async (teardown) => {
    const scratch = await createScratchFolder(teardown);
    const dir = resolve(options.dir ?? scratch);
    const logs = join(dir, "logs");
    await mkdir(logs, { recursive: true });
    let onCrash: Site["onCrash"] = () => {};
    const crashed = new Promise<string>((report) => {
      onCrash = report;
    });
    const site: Site = { scratch, logs, teardown, onCrash, signal: options.signal, onProgress: options.onProgress };

    const egressSocket = join(scratch, "egress");
    const egress = await startEgress(egressSocket);
    teardown.add(() => egress.close());
    const etcd = await startEtcd(site);
    const api = await startApiServer(site, { etcdUrl: etcd.url, egressSocket, flags: options.apiServerFlags ?? [] });
    const kubeconfig = await writeKubeconfig(join(dir, "kubeconfig"), api.access);
    await startControllers(site, kubeconfig, options);

    return {
      ...api.access,
      dir,
      kubeconfig,
      etcdUrl: etcd.url,
      egress,
      crashed,
      async kubectl(args, input) {
        const env = { PATH: process.env.PATH, HOME: scratch, KUBECONFIG: kubeconfig };
        return runProgram(await findBinary("kubectl"), args, { env, input });
      },
      tokenFor: (account) => tokenFor(api.access, account),
      async kubeconfigFor(account) {
        const token = await tokenFor(api.access, account);
        const path = join(scratch, `kubeconfig_${account.namespace}_${account.name}`);
        return writeKubeconfig(path, { ...api.access, token });
      },
      async routeWebhook(service, ports) {
        egress.route(`${await clusterIpOf(api.access, service)}:${service.port ?? 443}`, ports);
      },
      restartApiServer: api.restart,
      compact: etcd.compact,
      stop: () => teardown.run(),
    };
  });
}

async function startControllers(site: Site, kubeconfig: string, options: ControlPlaneOptions): Promise<void> {
  const flags = [`--kubeconfig=${kubeconfig}`, ...clientFlags];
  if (options.scheduler) await startComponent(site, "kube-scheduler", [...flags, ...(options.schedulerFlags ?? [])]);
  if (options.controllerManager) {
    const controllers = options.controllerManager === true ? workloadControllers : options.controllerManager;
    await startComponent(site, "kube-controller-manager", [...flags, `--controllers=${controllers.join(",")}`]);
  }
}

async function writeKubeconfig(path: string, { url, ca, token }: ApiAccess): Promise<string> {
  const name = "ballast-sandbox";
  const config = {
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name, cluster: { server: url, "certificate-authority-data": Buffer.from(ca).toString("base64") } }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    "current-context": name,
  };
  await writeFile(path, stringify(config), { mode: 0o600 });
  return path;
}

async function tokenFor(access: ApiAccess, { namespace, name }: Named): Promise<string> {
  const accounts = `/api/v1/namespaces/${namespace}/serviceaccounts`;
  // If this fails for any reason but that the account exists, so does the next call.
  await callApi(access, accounts, { metadata: { name } });
  const reply = await callApi(access, `${accounts}/${name}/token`, { spec: { expirationSeconds: 86_400 } });
  if (reply.status !== 201) throw new Error(`No token for ServiceAccount ${namespace}/${name}: ${reply.body}`);
  return z.object({ status: z.object({ token: z.string() }) }).parse(JSON.parse(reply.body)).status.token;
}

async function clusterIpOf(access: ApiAccess, { namespace, name }: Named): Promise<string> {
  const reply = await callApi(access, `/api/v1/namespaces/${namespace}/services/${name}`);
  if (reply.status !== 200) throw new Error(`Service ${namespace}/${name} cannot be read: ${reply.body}`);
  return z.object({ spec: z.object({ clusterIP: z.string() }) }).parse(JSON.parse(reply.body)).spec.clusterIP;
}
