// Ballast's own switches on Ingresses and Services. They are read even while an object is invalid or being deleted.

import { pausedAnnotation } from "../../../api/well-known.ts";
import type { Problem } from "../../../changes/problem.ts";
import { nearestWord, quote } from "../../../common/text.ts";
import { boolean } from "../../../settings/parsers.ts";
import {
  addressesAnnotation,
  allowDowntimeAnnotation,
  confirmDeletionAnnotation,
  importCertificatesAnnotation,
  keepForeignListenersAnnotation,
  type Member,
  packRulesAnnotation,
  type SourceObject,
} from "../../model/objects.ts";
import { ProblemError } from "../../model/problem-error.ts";
import { attempt } from "../attempt.ts";
import { looksPrefixed, ownPrefix } from "../objects.ts";
import { ingressTable } from "./ingress.ts";
import { parsing } from "./reader.ts";
import { serviceTable } from "./service.ts";
import { type Annotation, type DocSection, defaulted, keyOfRow, optional } from "./table.ts";

interface Switch {
  /** What a value that is neither true nor false counts as: whichever changes less. */
  readonly unclear: boolean;
  readonly doc: string;
  /** Its default in words, where that is not false. */
  readonly usual?: string;
}

const switches = {
  [pausedAnnotation]: {
    unclear: true,
    doc: "Hold every change to the load balancer, deletion included. Targets and their node rules stay current.",
  },
  [allowDowntimeAnnotation]: {
    unclear: false,
    doc: "Switch backends at once, and replace a load balancer although the two cannot overlap.",
  },
  [confirmDeletionAnnotation]: { unclear: false, doc: "Confirm a deletion that is held with `DeletionHeld`." },
  [keepForeignListenersAnnotation]: { unclear: true, doc: "Keep listeners that someone else has added." },
  [packRulesAnnotation]: {
    unclear: false,
    doc: "On a Gateway: let the hosts and paths of one rule of a route share listener rules, where that changes no routing.",
  },
  [importCertificatesAnnotation]: {
    unclear: true,
    doc: "On an Ingress or Gateway: import its TLS Secrets into ACM, and serve them.",
  },
  [addressesAnnotation]: {
    unclear: false,
    usual: "`true`, but for a binding that has served without them",
    doc: "On a Service without a selector: register its [addresses that are not pods](targets.md#addresses-that-are-not-pods).",
  },
} satisfies Record<string, Switch>;

type SwitchName = keyof typeof switches;

const rowOf = ({ doc, usual }: Switch): Annotation<boolean | undefined> =>
  usual ? optional(boolean, usual, doc, { prefix: "" }) : defaulted(boolean, "false", doc, { prefix: "" });

export const ownSection: DocSection = {
  title: "Holds and overrides",
  intro:
    "These are Ballast's own. [Pause and drift](../operate/pause-and-drift.md) and [Change, replace and delete](../load-balancing/changes.md) show them in use.",
  rows: Object.fromEntries(Object.entries(switches).map(([key, row]) => [key, rowOf(row)])),
};

function read({ annotations }: Pick<Member, "annotations">, key: SwitchName): boolean | ProblemError {
  const raw = annotations[key];
  return raw !== undefined && attempt(() => parsing(key, () => boolean.parse(raw)));
}

export function isSet(object: Pick<Member, "annotations">, key: SwitchName): boolean {
  const value = read(object, key);
  return value instanceof ProblemError ? switches[key].unclear : value;
}

const isSwitch = (key: string): key is SwitchName => Object.hasOwn(switches, key);

const keysInTables = [ingressTable, serviceTable]
  .flatMap(({ prefix, rows }) => Object.entries(rows).map(([name, row]) => keyOfRow(prefix, name, row)))
  .filter((key) => key.startsWith(ownPrefix));

function problemWith(object: SourceObject, key: string): ProblemError | undefined {
  if (isSwitch(key)) {
    const value = read(object, key);
    if (!(value instanceof ProblemError)) return undefined;
    return new ProblemError(value.code, `${value.evidence} It is taken as ${switches[key].unclear}.`, value.remedy);
  }
  if (keysInTables.includes(key)) return undefined;
  const names = [...Object.keys(switches), ...keysInTables].map((known) => known.slice(ownPrefix.length));
  const meant = nearestWord(key.slice(key.indexOf("/") + 1), names);
  return new ProblemError(
    "UnknownAnnotation",
    `${quote(key)} is not an annotation that Ballast knows on this kind of object, so it has no effect.`,
    meant ? `Did you mean ${ownPrefix}${meant}? If not, remove it.` : "Remove it.",
  );
}

export function ownAnnotationProblems(object: SourceObject): Problem[] {
  return Object.keys(object.annotations)
    .filter((key) => looksPrefixed(key, ownPrefix))
    .flatMap((key) => problemWith(object, key)?.on(object) ?? []);
}
