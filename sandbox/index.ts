import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { ingressClasses } from "../src/api/resources.ts";
import { createLogger } from "../src/common/log.ts";
import { packagePath } from "../src/common/package-path.ts";
import { connect } from "../src/kube/client.ts";
import type { LaunchOptions } from "./aws/ec2/ec2.ts";
import {
  type Instance,
  type ProfileName,
  type SimulatedAws,
  type SimulatedAwsOptions,
  startSimulatedAws,
} from "./aws/index.ts";
import { type ControlPlane, type ControlPlaneOptions, startControlPlane } from "./cluster/index.ts";
import type { Image } from "./containers/images.ts";
import { Containers } from "./containers/index.ts";
import { Controller, type ControllerOptions } from "./controller.ts";
import { drainForEks } from "./eks-drain.ts";
import { installGatewayApi } from "./gateway-api.ts";
import { startOrUndo } from "./host/teardown.ts";
import { waitFor } from "./host/wait.ts";
import { type KubeletOptions, startKubelets } from "./kubelets/index.ts";
import { installCrds } from "./manifests.ts";
import { clusterTag, createNetwork, findNetwork } from "./network.ts";
import type { SandboxParts } from "./parts.ts";
import { scaledClock } from "./time/scaled-clock.ts";
import { registerPodWebhook } from "./webhook.ts";

/** The scheduler and the controller manager run unless they are turned off. */
export interface SandboxOptions extends ControlPlaneOptions {
  readonly clusterName?: string;
  /** How many nodes to start with, spread over the zones and in no node group. */
  readonly nodes?: number;
  readonly ipv6?: boolean;
  /** Whether to register the pod webhook. */
  readonly webhook?: boolean;
  /** Files and folders of CRDs to install in place of the chart's. */
  readonly crds?: readonly string[];
  /** Also installs stand-ins for the CRDs of the Gateway API. */
  readonly gatewayApi?: boolean;
  /** Installs no CRD and no IngressClass, as before a first `helm install`. */
  readonly bare?: boolean;
  readonly aws?: SimulatedAwsOptions;
  /** How many times faster than real time the simulated AWS, the kubelets and the controller run. */
  readonly speed?: number;
  /** From `aws.snapshot()`. If it holds this cluster's network, that is used, and its instances are the only nodes. */
  readonly snapshot?: string;
  readonly kubelets?: KubeletOptions;
  /** The images whose pods really run, as in `{ ballast: ballastImage }`. */
  readonly images?: Readonly<Record<string, Image>>;
}

export interface Sandbox extends SandboxParts {
  readonly containers: Containers;
  /** Launches instances in no node group, in each zone in turn, and waits for their Nodes. */
  addNodes(count: number, options?: Partial<LaunchOptions>): Promise<Instance[]>;
  /** A replica of the controller, not yet started. It ends with the sandbox. */
  newController(options?: ControllerOptions): Promise<Controller>;
  stop(): Promise<void>;
}

/** What the controller's calls carry in the simulated AWS's log. */
export const controllerAccessKeyId = "ballast";

const podsByProfile = {
  fast: { timeScale: 0.1 },
  realistic: { timeScale: 1, startSeconds: 5 },
} satisfies Record<ProfileName, KubeletOptions>;

/** A real control plane, a simulated AWS account with a VPC, and simulated kubelets that join the two. */
export function startSandbox(options: SandboxOptions = {}): Promise<Sandbox> {
  const { clusterName = "sandbox", speed = 1, signal } = options;
  const timeScale = { speed, origin: Date.now() };
  const clock = scaledClock(timeScale);
  return startOrUndo(async (teardown) => {
    const aws = await startSimulatedAws({ clock, ...options.aws });
    teardown.add(() => aws.close());
    if (options.snapshot !== undefined) aws.restore(options.snapshot);
    const restored = findNetwork(aws.ec2, clusterName);
    const network = restored ?? createNetwork(aws.ec2, clusterName, options.ipv6);

    const cluster = await startControlPlane({ scheduler: true, controllerManager: true, ...options });
    teardown.add(() => cluster.stop());
    const kube = await connect({ kubeconfig: cluster.kubeconfig, env: {} });
    teardown.add(() => kube.close());
    if (!options.bare) {
      await installCrds(kube, options.crds ?? [packagePath("charts", "ballast", "crds")], signal);
      await kube.create(ingressClasses, { metadata: { name: "alb" }, spec: { controller: "ingress.k8s.aws/alb" } });
    }
    if (options.gatewayApi) await installGatewayApi(kube, undefined, signal);
    const webhook = options.webhook === false ? undefined : await registerPodWebhook(cluster, kube);

    const log = createLogger("warn", {
      write: (line) => appendFileSync(join(cluster.dir, "logs", "kubelets.log"), line),
    });
    const env = environmentFor(cluster, aws);
    const containers = new Containers({ cluster, kube, aws, env, timeScale }, options.images ?? {}, log);
    teardown.add(() => containers.stop());
    const podOptions = { ...podsByProfile[aws.profile], ...options.kubelets };
    const kubelets = startKubelets(kube, aws, log, {
      ...podOptions,
      timeScale: podOptions.timeScale / speed,
      startContainer: (pod) => containers.start(pod),
    });
    teardown.add(() => kubelets.stop());
    drainForEks(kube, aws, kubelets, log);
    aws.elb.answers = ({ targetId, port, group }) => kubelets.answerTo(targetId, port, group.healthCheck.path);

    const sandbox: Sandbox = {
      clusterName,
      cluster,
      kube,
      aws,
      timeScale,
      clock,
      network,
      kubelets,
      webhook,
      containers,
      env,
      addNodes: (count, launch) => addNodes(sandbox, count, launch),
      newController: (given) => Controller.create(sandbox, teardown, { signal, ...given }),
      stop: () => teardown.run(),
    };
    await sandbox.addNodes(options.nodes ?? (restored ? 0 : 3));
    return sandbox;
  });
}

function environmentFor(cluster: ControlPlane, aws: SimulatedAws): Record<string, string> {
  return {
    KUBECONFIG: cluster.kubeconfig,
    AWS_ENDPOINT_URL: aws.endpoint,
    AWS_REGION: aws.region,
    AWS_ACCESS_KEY_ID: controllerAccessKeyId,
    AWS_SECRET_ACCESS_KEY: "simulated",
    AWS_CONFIG_FILE: "/dev/null",
    AWS_SHARED_CREDENTIALS_FILE: "/dev/null",
    AWS_EC2_METADATA_DISABLED: "true",
  };
}

async function addNodes(sandbox: Sandbox, count: number, launch: Partial<LaunchOptions> = {}): Promise<Instance[]> {
  const { aws, network, kubelets, clusterName } = sandbox;
  const { privateSubnets } = network;
  const instances = Array.from({ length: count }, () =>
    aws.ec2.launchInstance({
      subnetId: privateSubnets[aws.ec2.instances.size % privateSubnets.length]?.id ?? "",
      type: "m5.xlarge",
      securityGroupIds: [network.nodeSecurityGroup.id],
      bootMs: 0,
      node: {},
      tags: { [clusterTag(clusterName)]: "owned" },
      ...launch,
    }),
  );
  const isSettled = ({ id, node }: Instance): boolean => node?.neverJoins || kubelets.hasJoined(id);
  await waitFor("the nodes to join", () => instances.every(isSettled), { intervalMs: 20 });
  return instances;
}
