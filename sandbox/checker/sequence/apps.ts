// Applies applications to a sandbox, as their owners would.
import { isDeepStrictEqual } from "node:util";
import { deployments, ingresses, namespaces } from "../../../src/api/resources.ts";
import { type WaitOptions, waitFor } from "../../host/wait.ts";
import type { Sandbox } from "../../index.ts";
import { applyManifests } from "../../manifests.ts";
import type { TrafficChecker } from "../index.ts";
import { type App, manifestsOf, type Setting } from "./app.ts";

export function prepareAccount({ aws, network }: Sandbox): Setting {
  const { ec2 } = aws;
  const own = ec2.addSecurityGroup({ vpcId: network.vpc.id, name: "own-front-door" });
  own.ingress.push({ id: ec2.world.id("sgr"), protocol: "-1", peer: "192.0.2.0/24" });
  network.nodeSecurityGroup.ingress.push({ id: ec2.world.id("sgr"), protocol: "-1", peer: own.id });
  return {
    certificateArn: aws.acm.addCertificate({ domains: ["*.example.com"] }).arn,
    trustStoreArn: aws.elb.addTrustStore("staff").arn,
    webAclArn: aws.waf.addWebAcl("front").arn,
    securityGroupId: own.id,
  };
}

export class Apps {
  readonly #sandbox: Sandbox;
  readonly #checker: TrafficChecker;
  readonly #setting: Setting;
  readonly #waiting: WaitOptions;
  readonly #applied = new Map<string, App>();

  constructor(sandbox: Sandbox, checker: TrafficChecker, setting: Setting, waiting: WaitOptions = {}) {
    this.#sandbox = sandbox;
    this.#checker = checker;
    this.#setting = setting;
    this.#waiting = waiting;
  }

  /** Writes what differs from the last time, and waits until pods and routes are as declared. */
  async roll(app: App): Promise<void> {
    await this.apply(app);
    await waitFor(`the pods of ${app.name}`, () => this.#isRolledOut(app), { intervalMs: 250, ...this.#waiting });
    await this.#checker.converged(app.name, this.#waiting);
  }

  async apply(app: App): Promise<void> {
    const { kube } = this.#sandbox;
    const before = this.#applied.get(app.name);
    this.#applied.set(app.name, app);
    if (!before) await kube.create(namespaces, { metadata: { name: app.name, labels: this.#setting.namespaceLabels } });
    const known = before ? manifestsOf(before, this.#setting) : [];
    const changed = manifestsOf(app, this.#setting).filter((one) => !known.some((old) => isDeepStrictEqual(old, one)));
    const name = { namespace: app.name, name: "web" };
    if (before?.isExposed && !app.isExposed) await kube.delete(ingresses, name);
    if (before && !before.isExposed) {
      await waitFor(
        `the old Ingress of ${app.name} to go`,
        async () => !(await kube.get(ingresses, name)),
        this.#waiting,
      );
    }
    await applyManifests(kube, changed);
  }

  async #isRolledOut({ name: namespace }: App): Promise<boolean> {
    return (await this.#sandbox.kube.list(deployments, { namespace })).every(
      ({ metadata, spec, status }) =>
        status?.observedGeneration === metadata.generation &&
        [status?.replicas, status?.updatedReplicas, status?.readyReplicas].every((count) => count === spec?.replicas),
    );
  }
}
