import { DescribeTargetGroupAttributesCommand } from "@aws-sdk/client-elastic-load-balancing-v2";
import type { Binding } from "../../api/binding.ts";
import { keyOf } from "../../api/ref.ts";
import { balancerTypeFor } from "../../api/targets.ts";
import { roleOf } from "../../aws/elb.ts";
import { minutes } from "../../common/clock.ts";
import { groupBy } from "../../common/collections.ts";
import { sameValue } from "../../common/digest.ts";
import { messageOf } from "../../common/errors.ts";
import { findServicePort } from "../model/objects.ts";
import { stackOfLabels } from "../model/stack-id.ts";
import { drainAttribute, type ExpectedBinding, type SwitchableBinding } from "../sources/index.ts";
import { mayServe } from "./decide/gates.ts";
import { type DeregistrationDelay, defaultDrainSeconds } from "./decide/pre-stop.ts";
import type { TargetsDeps } from "./deps.ts";

const freshMs = minutes(1);

const secondsOf = ({ drainSeconds }: ExpectedBinding): number => drainSeconds ?? defaultDrainSeconds;

/** The deregistration delays of a namespace's groups. Every replica knows them, and never waits for AWS to answer. */
export class DeregistrationDelays {
  readonly #deps: TargetsDeps;
  readonly #declared: (namespace: string) => readonly ExpectedBinding[];
  readonly #switchable: (namespace: string) => readonly SwitchableBinding[];
  /** By binding, for the groups that no Ingress or Service describes. */
  readonly #read = new Map<string, { seconds: number | undefined; askedAt: number }>();

  constructor(
    deps: TargetsDeps,
    declared: (namespace: string) => readonly ExpectedBinding[],
    switchable: (namespace: string) => readonly SwitchableBinding[],
  ) {
    this.#deps = deps;
    this.#switchable = switchable;
    this.#declared = declared;
  }

  /** Reads ahead of the first pod, in the namespaces that have opted in. */
  start(): void {
    const { bindings, bindingsByNamespace, preStopInjection } = this.#deps.caches;
    const readAhead = (binding: Binding): void => {
      const isHandWritten = !stackOfLabels(binding.labels) && binding.spec.targetType === "ip";
      if (isHandWritten && preStopInjection.get(binding.namespace) === "enabled") this.#lastRead(binding);
    };
    bindings.onChange((now, _before, key) => (now ? readAhead(now) : void this.#read.delete(key)));
    preStopInjection.onChange((_now, _before, name) => bindingsByNamespace.get(name).forEach(readAhead));
    bindings.values().forEach(readAhead);
  }

  in(namespace: string): DeregistrationDelay[] {
    const { caches } = this.#deps;
    const selectorOf = ({ name }: { name: string }): DeregistrationDelay["selector"] =>
      caches.services.get(`${namespace}/${name}`)?.spec.selector;
    const declared = this.#declared(namespace);
    const ofPods = groupBy(
      declared.filter(({ targetType }) => targetType === "ip"),
      ({ serviceRef }) => serviceRef.name,
    );
    const isDeclared = ({ labels, spec }: Binding): boolean =>
      !!ofPods.get(spec.serviceRef.name)?.some(({ serviceRef }) => sameValue(serviceRef, spec.serviceRef)) &&
      !!stackOfLabels(labels);
    const others = caches.bindingsByNamespace
      .get(namespace)
      .filter(
        (binding) =>
          binding.spec.targetType !== "instance" && !binding.isDeleting && mayServe(binding) && !isDeclared(binding),
      );
    const assumed = ({ labels }: Binding): number =>
      declared.length > 0 && stackOfLabels(labels) ? Math.max(...declared.map(secondsOf)) : defaultDrainSeconds;
    return [
      ...declared
        .filter(({ targetType }) => targetType === "ip" || targetType === "instance")
        .map((one) => ({
          selector: one.targetType === "ip" ? selectorOf(one.serviceRef) : undefined,
          alternates: () => this.#alternatesOf(namespace, one),
          balancerType: balancerTypeFor(one.protocol),
          seconds: () => secondsOf(one),
        })),
      ...this.#switchable(namespace).map((one) => ({
        selector: undefined,
        alternates: () =>
          caches.servicesByNamespace
            .get(namespace)
            .filter((service) => findServicePort(service, one.serviceRef.port, undefined) && one.allows(service.name))
            .map(({ spec }) => spec.selector),
        balancerType: balancerTypeFor(one.protocol),
        seconds: () => secondsOf(one),
      })),
      ...others.map((binding) => ({
        selector: selectorOf(binding.spec.serviceRef),
        balancerType: balancerTypeFor(binding.spec.targetGroupProtocol),
        seconds: () => this.#lastRead(binding) ?? assumed(binding),
      })),
    ];
  }

  /** Its own Service, and for an Ingress any other with the port that it names, as in a blue-green switch. */
  #alternatesOf(namespace: string, { serviceRef, protocol }: ExpectedBinding): DeregistrationDelay["selector"][] {
    const isSwitchable = balancerTypeFor(protocol) === "application";
    return this.#deps.caches.servicesByNamespace
      .get(namespace)
      .filter(
        (one) => one.name === serviceRef.name || (isSwitchable && findServicePort(one, serviceRef.port, undefined)),
      )
      .map(({ spec }) => spec.selector);
  }

  /** Asks again in the background, if the answer is old. */
  #lastRead(binding: Binding): number | undefined {
    const { clock, aws, log } = this.#deps;
    const TargetGroupArn = binding.spec.targetGroupARN;
    const known = this.#read.get(keyOf(binding));
    if (!TargetGroupArn || (known && clock.now() - known.askedAt < freshMs)) return known?.seconds;
    const entry = { seconds: known?.seconds, askedAt: clock.now() };
    this.#read.set(keyOf(binding), entry);
    aws.backgroundReads
      .as(roleOf(binding))
      .elb.send(new DescribeTargetGroupAttributesCommand({ TargetGroupArn }))
      .then(({ Attributes }) => {
        entry.seconds = Number(Attributes?.find(({ Key }) => Key === drainAttribute)?.Value ?? defaultDrainSeconds);
      })
      .catch((error: unknown) => {
        const fields = { binding: keyOf(binding), error: messageOf(error) };
        log.warn(fields, "cannot read the deregistration delay, so preStop sleeps assume the last known, or 300 s");
      });
    return entry.seconds;
  }
}
