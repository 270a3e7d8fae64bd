// Applies applications to a sandbox, as their owners would.
import { isDeepStrictEqual } from "node:util";
import { routeResources } from "../../../src/api/gateway.ts";
import { deployments, ingresses, namespaces, type Resource } from "../../../src/api/resources.ts";
import { type WaitOptions, waitFor } from "../../host/wait.ts";
import type { Sandbox } from "../../index.ts";
import { applyManifests } from "../../manifests.ts";
import type { TrafficChecker } from "../index.ts";
import { type App, colours, manifestsOf, namespaceOf, type Setting } from "./app.ts";
import { routedManifestsOf, routeKindOf } from "./route-app.ts";

const namespacesOf = (app: App): string[] => [...new Set(colours.map((colour) => namespaceOf(app, colour)))];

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
    for (const name of before ? [] : namespacesOf(app)) {
      await kube.create(namespaces, { metadata: { name, labels: this.#setting.namespaceLabels } });
    }
    const written = app.routing ? routedManifestsOf : manifestsOf;
    const known = before ? written(before, this.#setting) : [];
    const changed = written(app, this.#setting).filter((one) => !known.some((old) => isDeepStrictEqual(old, one)));
    const resource: Resource = app.routing ? routeResources[routeKindOf(app)] : ingresses;
    const name = { namespace: app.name, name: "web" };
    if (before?.isExposed && !app.isExposed) await kube.delete(resource, name);
    if (before && !before.isExposed) {
      const isGone = async (): Promise<boolean> => !(await kube.get(resource, name));
      await waitFor(`the old ${resource.kind} of ${app.name} to go`, isGone, this.#waiting);
    }
    await applyManifests(kube, changed);
  }

  async #isRolledOut(app: App): Promise<boolean> {
    const lists = namespacesOf(app).map((namespace) => this.#sandbox.kube.list(deployments, { namespace }));
    return (await Promise.all(lists))
      .flat()
      .every(
        ({ metadata, spec, status }) =>
          status?.observedGeneration === metadata.generation &&
          [status?.replicas, status?.updatedReplicas, status?.readyReplicas].every((count) => count === spec?.replicas),
      );
  }
}
