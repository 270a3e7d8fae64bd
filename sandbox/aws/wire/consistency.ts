// Eventual consistency: reads that lag, and new resources that other calls do not know yet.
import { Dice } from "../../dice.ts";
import type { World } from "../world.ts";
import type { Call } from "./calls.ts";
import { refuse } from "./errors.ts";
import { type Fields, isFields } from "./shape.ts";

const elb = "elasticloadbalancing";
const laggingServices = new Set([elb, "ec2", "autoscaling", "acm"]);

interface Creation {
  /** The member of the output that names the new resource. */
  readonly member: string;
  /** The error code, by the service that is asked. */
  readonly notFound: Readonly<Record<string, string>>;
}

const certificate: Creation = {
  member: "CertificateArn",
  notFound: { acm: "ResourceNotFoundException", [elb]: "CertificateNotFound" },
};

const creations: Readonly<Record<string, Creation>> = {
  CreateLoadBalancer: { member: "LoadBalancerArn", notFound: { [elb]: "LoadBalancerNotFound" } },
  CreateTargetGroup: { member: "TargetGroupArn", notFound: { [elb]: "TargetGroupNotFound" } },
  CreateListener: { member: "ListenerArn", notFound: { [elb]: "ListenerNotFound" } },
  CreateRule: { member: "RuleArn", notFound: { [elb]: "RuleNotFound" } },
  ImportCertificate: certificate,
  RequestCertificate: certificate,
  CreateSecurityGroup: { member: "GroupId", notFound: { ec2: "InvalidGroup.NotFound", [elb]: "InvalidSecurityGroup" } },
};

/** These succeed for a resource that does not exist. */
const neverNotFound = new Set(["DeleteLoadBalancer", "DeleteTargetGroup"]);

/** Every text in a message, with the name of its member. A filter that matches nothing is no error, so filters are left out. */
function* textsIn(value: unknown, member = ""): Generator<{ member: string; text: string }> {
  if (typeof value === "string") yield { member, text: value };
  else if (Array.isArray(value)) for (const item of value) yield* textsIn(item, member);
  else if (isFields(value)) {
    for (const [name, item] of Object.entries(value)) if (name !== "Filters") yield* textsIn(item, name);
  }
}

export class Consistency {
  readonly #world: World;
  // Apart, so that the number of reads does not decide which resources are late.
  readonly #readDice: Dice;
  readonly #creationDice: Dice;
  /** Entries stay, since repeating a create must not hide its resource again. */
  readonly #created = new Map<string, Creation & { readonly knownAt: number }>();

  constructor(world: World) {
    this.#world = world;
    this.#readDice = new Dice(`${world.seed}/reads`);
    this.#creationDice = new Dice(`${world.seed}/creations`);
  }

  /** How far this read lags. Each draws anew, so a later read can see an earlier state. */
  lagOf({ service }: Call): number {
    const { readLagMs } = this.#world.timings;
    return readLagMs > 0 && laggingServices.has(service) ? mostlyShort(this.#readDice, readLagMs) : 0;
  }

  noteOutput({ operation }: Call, output: Fields): void {
    const { notFoundMs } = this.#world.timings;
    const creation = creations[operation];
    if (!creation || notFoundMs === 0) return;
    const id = [...textsIn(output)].find(({ member }) => member === creation.member)?.text;
    if (id === undefined || this.#created.has(id)) return;
    this.#created.set(id, { ...creation, knownAt: this.#world.now() + mostlyShort(this.#creationDice, notFoundMs) });
  }

  /** Refuses a call that names a resource which is not known everywhere yet. */
  checkInput({ service, operation, input }: Call): void {
    if (this.#created.size === 0 || neverNotFound.has(operation)) return;
    for (const { text } of textsIn(input)) {
      const created = this.#created.get(text);
      const code = created && this.#world.now() < created.knownAt && created.notFound[service];
      if (code) refuse(code, `'${text}' was not found`);
    }
  }
}

/** Half the draws are under a thousandth of `longestMs`, and one in five is over a tenth of it. */
function mostlyShort(dice: Dice, longestMs: number): number {
  return Math.round(longestMs * (dice.int(0, 1000) / 1000) ** 10);
}
