import { Registry } from "prom-client";
import { targetGroupBindings } from "../../api/binding.ts";
import { deviceKinds } from "../../api/devices.ts";
import { backendTlsPolicies } from "../../api/gateway.ts";
import { regionOfNodes } from "../../api/provider-id.ts";
import { describeRef } from "../../api/ref.ts";
import * as kinds from "../../api/resources.ts";
import type { Node } from "../../api/wire.ts";
import type { Aws } from "../../aws/connect.ts";
import { createBalancingDeps } from "../../balancing/controller.ts";
import { ingressClassParams } from "../../balancing/stacks/caches.ts";
import { StackReader } from "../../balancing/stacks/reader.ts";
import type { TargetsDeps as TargetsScope } from "../../balancing/targets/deps.ts";
import { systemClock } from "../../common/clock.ts";
import { isDefined } from "../../common/collections.ts";
import { UserError } from "../../common/errors.ts";
import { createLogger, type Logger } from "../../common/log.ts";
import type { KubeClient } from "../../kube/client.ts";
import { Watches } from "../../kube/watches.ts";
import { openAws, openKube } from "../../runtime/context.ts";
import type { ControllerContext } from "../../runtime/controller.ts";
import { type CommonOptions, commonFlags } from "../../runtime/flags.ts";
import { createScalingDeps, type ScalingDeps } from "../../scaling/deps.ts";
import { checkGroupFlags } from "../../scaling/groups/index.ts";
import { type PriceText, readingOf } from "../../scaling/prices/price-file.ts";
import { type ControllerName, controllerNames } from "../../settings/controllers.ts";
import { type GivenFlags, readFlags } from "../../settings/flags.ts";
import { capacityReads } from "../capacity.ts";
import { gatewayKinds } from "../gateway-kinds.ts";
import { clusterOfNodes, confirmNodes, confirmVpc, someNodes } from "./cluster-identity.ts";
import { type ClusterView, openClusterView } from "./cluster-view.ts";
import { type ControllerFlags, mergeFlags } from "./flags.ts";
import {
  findInstallations,
  groupFlagNames,
  hasGroups,
  type Installation,
  isEquallyLikely,
  namedInstallation,
  type Search,
} from "./installations.ts";
import { readMountedFile } from "./mounted-file.ts";
import { attempt, type ReadResult } from "./read-result.ts";
import { Snapshot, type SnapshotFilter } from "./snapshot.ts";

interface SessionOptions {
  readonly typed: ControllerFlags;
  /** `NAMESPACE/NAME`s, or `none`. Empty searches. */
  readonly deployments: readonly string[];
  /** The controller's. */
  readonly namespace: string | undefined;
  readonly progress: (text: string) => void;
  /** The only controller whose Deployment matters, which shortens the search. */
  readonly sought?: ControllerName;
}

/** The load balancer controller, with its Ingresses, Services, classes and bindings read. */
export interface BalancingView {
  readonly reader: StackReader;
  /** For `inspectBindings`, `inspectNodeRules` and `inspectGates`. */
  readonly scope: TargetsScope;
  /** Why pods, nodes or EndpointSlices could not be read. Targets must not be evaluated then. */
  readonly endpointsUnread: string | undefined;
  /** Why the cluster's Gateways, or a kind that shapes them, could not be read. No Gateway can be evaluated then. */
  readonly gatewaysUnread: string | undefined;
}

/** The autoscaler, with its nodes and pods read. */
export interface ScalingView extends ScalingDeps {
  /** What it had to do without, as sentences. */
  readonly unread: readonly string[];
}

const trafficKinds = [targetGroupBindings, kinds.services];
const sourceKinds = [kinds.ingresses, kinds.services, kinds.ingressClasses, ingressClassParams, kinds.namespaces];

/** A read-only look at one cluster and its AWS account. Nothing but Deployments is read until it is asked for. */
export class Session {
  /** Refuses every write. */
  readonly kube: KubeClient;
  /** Every controller that was found, the likeliest first. */
  readonly installations: readonly Installation[];
  /** Why there may be others. */
  readonly installationsUnread: string | undefined;
  readonly progress: (text: string) => void;
  readonly #options: SessionOptions;
  readonly #typed: CommonOptions;
  readonly #log: Logger;
  readonly #closing = new AbortController();
  #nodes: Promise<Node[]> | undefined;
  #aws: Promise<Aws> | undefined;
  #balancing: Promise<ReadResult<BalancingView>> | undefined;
  #scaling: Promise<ReadResult<ScalingView>> | undefined;

  static async open(options: SessionOptions): Promise<Session> {
    const kube = await openKube(readFlags(commonFlags, options.typed.given), { readOnly: true });
    try {
      const home = options.namespace ?? kube.ownNamespace;
      if (options.deployments.length === 0)
        return new Session(kube, await findInstallations(kube, home, options.sought), options);
      const keys = options.deployments.filter((key) => key !== "none");
      const found = await Promise.all(keys.map((key) => namedInstallation(kube, key, home)));
      return new Session(kube, { found, unread: undefined }, options);
    } catch (error) {
      kube.close();
      throw error;
    }
  }

  private constructor(kube: KubeClient, { found, unread }: Search, options: SessionOptions) {
    this.kube = kube;
    this.installations = found;
    this.installationsUnread = unread;
    this.progress = options.progress;
    this.#options = options;
    this.#typed = readFlags(commonFlags, options.typed.given);
    this.#log = createLogger(this.#typed("log-level") ?? (this.#typed("v") >= 5 ? "debug" : "silent"));
  }

  /** The flags of `ballast run` that the command was given. */
  get typed(): ControllerFlags {
    return this.#options.typed;
  }

  /** A look at the same cluster as if only this Deployment, which need not exist, ran that one controller. Close it too. */
  about(installation: Installation, controller: ControllerName): Session {
    const typed = { ...this.typed, given: new Map([...this.typed.given, ["controllers", [controller]]]) };
    return new Session(
      this.kube.dedicated(),
      { found: [installation], unread: undefined },
      { ...this.#options, typed },
    );
  }

  /** Where the flags came from, and which were left out. */
  get notes(): string[] {
    const chosen = new Set(controllerNames.flatMap((controller) => this.installationOf(controller) ?? []));
    const ofInstallation = (one: Installation): string[] => {
      const rival = this.installations.find(
        (other) =>
          !chosen.has(other) &&
          isEquallyLikely(one, other) &&
          other.controllers.some((controller) => one.controllers.includes(controller)),
      );
      return [
        `Using the flags of ${describeRef(one.ref)}.`,
        ...(rival ? [`There is also ${describeRef(rival.ref)}. Choose with --deployment.`] : []),
        ...one.flags.ignored.map(({ reason }) => `Left out: ${reason}`),
      ];
    };
    return [
      ...[...chosen].flatMap(ofInstallation),
      ...this.#options.typed.ignored.map(({ reason }) => `Left out: ${reason}`),
    ];
  }

  /** The Deployment whose flags a controller is read with. */
  installationOf(controller: ControllerName): Installation | undefined {
    const able = this.installations.filter(({ controllers }) => controllers.includes(controller));
    // Ballast's autoscaler idles without groups, as when it has replaced only the load balancer controller.
    return controller === "autoscaler" ? able.find(hasGroups) : able[0];
  }

  flagsOf(controller: ControllerName): ControllerFlags {
    return mergeFlags(this.installationOf(controller)?.flags, this.#options.typed);
  }

  /** Where a controller keeps its journal and other state. */
  namespaceOf(controller: ControllerName): string {
    return this.#options.namespace ?? this.installationOf(controller)?.ref.namespace ?? this.kube.ownNamespace;
  }

  /**
   * With this command's own credentials, which are seldom the controller's.
   * @throws UserError when there is no region or there are no credentials
   */
  aws(): Promise<Aws> {
    this.#aws ??= this.#connectAws();
    return this.#aws;
  }

  /** The cluster's, where it tells. That wins over AWS_REGION, which may be left from other work. */
  async region(): Promise<string | undefined> {
    const ofFlags = controllerNames.map((controller) => this.flagsOf(controller).given.get("aws-region")?.at(-1));
    const ofPods = controllerNames
      .map((controller) => this.installationOf(controller)?.env)
      .map((env) => env?.get("AWS_REGION") || env?.get("AWS_DEFAULT_REGION"));
    return [...ofFlags, ...ofPods].find(Boolean) ?? regionOfNodes(await this.#someNodes());
  }

  /** The installed autoscaler's price file. It is absent when there is none, or when this command was given its own. */
  async priceFile(): Promise<ReadResult<PriceText>> {
    const installation = this.installationOf("autoscaler");
    const path = this.typed.given.has("prices") ? undefined : installation?.flags.given.get("prices")?.at(-1);
    if (!installation || !path) return { state: "absent", reason: "No installed autoscaler's prices apply." };
    const file = await attempt(async () => readingOf(await readMountedFile(this.kube, installation, path)));
    if (file.state === "read") return file;
    return {
      state: "unread",
      reason: `The autoscaler's price file is left out. ${file.reason} To use a copy, pass --prices.`,
    };
  }

  /** Read once, or anew for each filter. */
  balancing(filter?: SnapshotFilter): Promise<ReadResult<BalancingView>> {
    if (filter) return this.#openBalancing(filter);
    this.#balancing ??= this.#openBalancing({});
    return this.#balancing;
  }

  /** Ready for `planScaling`. Read once, or anew for each filter. */
  scaling(filter?: SnapshotFilter): Promise<ReadResult<ScalingView>> {
    if (filter) return this.#openScaling(filter);
    this.#scaling ??= this.#openScaling({});
    return this.#scaling;
  }

  /** For a cluster whose node groups are unknown. It takes AWS's prices if there are credentials, and needs none. */
  nodesAndPods(): Promise<ReadResult<ClusterView>> {
    return attempt(async () => {
      this.progress("Reading nodes and pods");
      const [aws, priceFile] = [await attempt(() => this.aws()), await this.priceFile()];
      const { signal } = this.#closing;
      return openClusterView({
        ...{ kube: this.kube, log: this.#log, signal, aws, priceFile, given: this.flagsOf("autoscaler").given },
        ...{ namespace: this.namespaceOf("autoscaler"), region: await this.region() },
      });
    });
  }

  close(): void {
    this.#closing.abort();
    this.kube.close();
    this.#aws?.then(
      (aws) => aws.close(),
      () => {},
    );
  }

  #someNodes(): Promise<Node[]> {
    this.#nodes ??= someNodes(this.kube);
    return this.#nodes;
  }

  async #connectAws(): Promise<Aws> {
    const [first, second] = controllerNames.map((controller) => this.flagsOf(controller).given);
    const given = new Map([...(second ?? []), ...(first ?? [])]);
    const region = await this.region();
    if (region) given.set("aws-region", [region]);
    return openAws(readFlags(commonFlags, given), { clock: systemClock, metrics: new Registry() });
  }

  async #contextOf(controller: ControllerName, given: GivenFlags, snapshot: Snapshot): Promise<ControllerContext> {
    return {
      given,
      givenGates: this.flagsOf(controller).givenGates,
      options: readFlags(commonFlags, given),
      clock: systemClock,
      log: this.#log,
      metrics: new Registry(),
      kube: this.kube,
      watches: new Watches({ client: snapshot, log: this.#log }),
      aws: await this.aws(),
      namespace: this.namespaceOf(controller),
      signal: this.#closing.signal,
    };
  }

  /** The flags of the load balancer controller, with the cluster's name and VPC found from its nodes if they lack them. */
  async #balancingFlags(): Promise<GivenFlags> {
    const given = new Map(this.flagsOf("load-balancers").given);
    const has = (name: string): boolean => Boolean(given.get(name)?.at(-1));
    const hasVpc = has("aws-vpc-id") || has("aws-vpc-tags");
    if (hasVpc && has("cluster-name")) return given;
    const { vpcId, cluster } = await clusterOfNodes(await this.aws(), await this.#someNodes());
    const lacking = (what: string, flag: string): UserError =>
      new UserError(
        `Neither a controller's Deployment nor the nodes' instances tell the cluster's ${what}. Pass ${flag}, or choose the cluster's account with AWS_PROFILE.`,
      );
    if (!has("cluster-name")) {
      if (!cluster) throw lacking("name", "--cluster-name");
      given.set("cluster-name", [cluster]);
    }
    if (!hasVpc && !vpcId) throw lacking("VPC", "--aws-vpc-id");
    return !hasVpc && vpcId ? given.set("aws-vpc-id", [vpcId]) : given;
  }

  async #openBalancing(filter: SnapshotFilter): Promise<ReadResult<BalancingView>> {
    const controller = "load-balancers";
    if (!this.#typed("controllers").includes(controller))
      return { state: "absent", reason: "--controllers leaves out load balancers." };
    const isAskedFor = this.installationOf(controller) || this.#options.typed.given.has("cluster-name");
    if (!isAskedFor && !(await this.kube.serves(targetGroupBindings))) {
      return {
        state: "absent",
        reason: "No load balancer controller was found. To see what one would do, pass --cluster-name.",
      };
    }
    return attempt(async () => {
      this.progress("Reading Ingresses, Services and their targets");
      const snapshot = new Snapshot(this.kube, filter);
      const context = await this.#contextOf(controller, await this.#balancingFlags(), snapshot);
      const deps = await createBalancingDeps(context);
      context.watches.start(context.signal);
      await Promise.all([context.watches.settled(), confirmVpc(context.aws, deps.vpcId)]);
      const unread = snapshot.unread([...sourceKinds, targetGroupBindings]);
      if (unread) throw new UserError(unread);
      const reader = new StackReader(deps, this.kube);
      const failed = gatewayKinds.filter((resource) => snapshot.unread([resource]));
      // RBAC also refuses a kind that the cluster does not have.
      const served = await Promise.all(failed.map((resource) => this.kube.resourceOf(resource)));
      return {
        reader,
        scope: deps.targets.deps,
        endpointsUnread: snapshot.unreadBesides([...gatewayKinds, backendTlsPolicies]),
        gatewaysUnread: snapshot.unread(served.filter(isDefined)),
      };
    });
  }

  async #openScaling(filter: SnapshotFilter): Promise<ReadResult<ScalingView>> {
    const controller = "autoscaler";
    if (!this.#typed("controllers").includes(controller))
      return { state: "absent", reason: "--controllers leaves out the autoscaler." };
    const given = new Map(this.flagsOf(controller).given);
    if (this.#options.namespace && !given.has("namespace")) given.set("namespace", [this.#options.namespace]);
    const isAskedFor = await attempt(async () => checkGroupFlags(given));
    if (isAskedFor.state !== "read") return isAskedFor;
    if (!isAskedFor.value) {
      const remedy = "Name its groups with --nodes or --node-group-auto-discovery.";
      const lost = this.installations
        .filter(({ controllers }) => controllers.includes(controller))
        .flatMap(({ flags }) => flags.ignored)
        .find(({ flag }) => groupFlagNames.includes(flag.replace(/^-+/, "")));
      if (lost) return { state: "unread", reason: `The autoscaler's groups are unknown: ${lost.reason}` };
      if (this.installationsUnread)
        return { state: "unread", reason: `${this.installationsUnread} So no autoscaler was found. ${remedy}` };
      return { state: "absent", reason: `No autoscaler with node groups was found. ${remedy}` };
    }
    return attempt(async () => {
      this.progress("Reading nodes and pods");
      const snapshot = new Snapshot(this.kube, filter);
      const priceFile = await this.priceFile();
      if (priceFile.state === "unread") given.delete("prices");
      const context = await this.#contextOf(controller, given, snapshot);
      const autoscaler = createScalingDeps(context, priceFile.state === "read" ? priceFile.value : undefined);
      await autoscaler.prices.load({ onDemand: [], spot: [], instances: [] });
      context.watches.start(context.signal);
      await Promise.all([context.watches.settled(), confirmNodes(context.aws, await this.#someNodes())]);
      // Its cache of Services is declared only once a binding has been read.
      await context.watches.settled();
      const unread = snapshot.unreadBesides([...trafficKinds, ...capacityReads, ...deviceKinds]);
      if (unread) throw new UserError(unread);
      const traffic = snapshot.unread(trafficKinds);
      const cost = "Removals of nodes, and the zones of new ones, may differ, since targets are unknown.";
      const capacity = snapshot.unread(capacityReads);
      const claims = autoscaler.pods.values().some(({ shape }) => shape.deviceClaims.length > 0);
      const devices = claims ? snapshot.unread(deviceKinds) : undefined;
      const gaps = [
        traffic && `${cost} ${traffic}`,
        capacity && `Buffers, requests or quotas are left out. ${capacity}`,
        devices && `What becomes of pods that claim devices may differ. ${devices}`,
        priceFile.state === "unread" ? priceFile.reason : undefined,
      ];
      return { ...autoscaler, unread: gaps.filter((gap) => gap !== undefined) };
    });
  }
}
