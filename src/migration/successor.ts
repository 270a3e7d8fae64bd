// The values of Ballast's release, and the Deployment that they make.
import { parseAllDocuments } from "yaml";
import { keyOf } from "../api/ref.ts";
import type { Deployment } from "../api/wire.ts";
import { inheritedFrom } from "../diagnosis/session/flags.ts";
import { type Installation, installationOf } from "../diagnosis/session/installations.ts";
import { attempt } from "../diagnosis/session/read-result.ts";
import type { Session } from "../diagnosis/session/session.ts";
import type { Blocker } from "./decide/blockers.ts";
import { type Facts, isOwnRelease, migrationKey, stages, type Values } from "./decide/facts.ts";
import { type Image, isValues, mergeValues, valuesFor, withoutPolicies } from "./decide/values.ts";
import type { Helm } from "./helm.ts";
import { readInputs } from "./inputs.ts";
import { waitsFor } from "./observe.ts";

export interface TypedValues {
  readonly image?: Image;
  /** The user's, which win over what is derived. */
  readonly values?: Values;
}

export const hasImage = (values: Values | undefined): boolean =>
  isValues(values?.image) && Boolean(values.image.repository);

/** A run that is given no image, values or flags continues with those of the run before it. */
export async function chooseValues(session: Session, facts: Facts, { image, values }: TypedValues): Promise<Values> {
  const { ballastRelease: release } = facts;
  const derived = valuesFor(facts, await readInputs(session, facts));
  const installed = isOwnRelease(release) ? release.values : {};
  const earlier = release?.labels[migrationKey] === stages.starting ? withoutPolicies(installed) : installed;
  const isRetyped = image !== undefined || inheritedFrom(session.typed).size + session.typed.givenGates.size > 0;
  const { image: given = installed.image, ...rest } = mergeValues(derived, values ?? (isRetyped ? {} : earlier));
  const { tag: _tag, digest: _digest, ...untagged } = isValues(given) ? given : {};
  const chosen = image ? { ...untagged, ...image } : given;
  return chosen ? { image: chosen, ...rest } : rest;
}

/** Ballast's Deployment as the chart would make it, so that what is checked is what will run. */
export async function renderSuccessor(
  session: Session,
  helm: Helm,
  facts: Facts,
  values: Values,
): Promise<Installation | Blocker> {
  const { controller, upstream, releaseName } = facts;
  const subject = { kind: "Release", namespace: upstream.ref.namespace, name: releaseName };
  const complete = hasImage(values) ? values : mergeValues(values, { image: { repository: "ballast" } });
  const rendered = await attempt(() => helm.render(subject, complete));
  if (rendered.state !== "read")
    return {
      code: "ChartNotRendered",
      subject,
      evidence: rendered.reason,
      fix: "Nothing is installed until the chart renders.",
      commands: [],
    };
  const deployments = parseAllDocuments(rendered.value)
    .filter((document) => document.get("kind") === "Deployment")
    .map((document): Deployment => document.toJS());
  const found = await Promise.all(deployments.map((one) => installationOf(session.kube, one)));
  const [successor, ...others] = found.flatMap((one) => one ?? []);
  const isAlone = others.length === 0 && successor?.controllers.length === 1;
  if (!isAlone || !waitsFor(successor, controller, upstream.lease)) {
    const evidence = `With these values it would not run the ${controller} controller alone, under Lease ${keyOf(upstream.lease)}.`;
    const fix = "Leave the choice of controllers, dry runs and leader election out of your values and flags.";
    return { code: "ValuesConflict", subject, evidence, fix, commands: [] };
  }
  const [refused] = successor.flags.ignored.filter(({ isUnresolved }) => !isUnresolved);
  return refused
    ? { code: "ValuesConflict", subject, evidence: refused.reason, fix: "Correct your values.", commands: [] }
    : successor;
}
