// Imports, renews and deletes a stack's certificates.

import { formatTime } from "../../api/time.ts";
import { filterRecord } from "../../common/collections.ts";
import { listInWords } from "../../common/text.ts";
import {
  type CertificateContent,
  type ImportedCertificate,
  importsTag,
  type LiveCertificate,
  tagValueOf,
} from "../model/certificates.ts";
import { attachedCertificates } from "../model/live.ts";
import { nameCertificate, pairCertificates } from "./certificate-pairing.ts";
import { deleteRecords, unlessUnreadable } from "./certificate-requests.ts";
import { differencesOf, sortedList } from "./describe.ts";
import { addCertificate, editBalancer, editCertificate, without } from "./edits.ts";
import { type DiffInput, tagsFor } from "./input.ts";
import { nameBalancer, pairBalancers } from "./pairing.ts";
import { type Step, type StepOrWait, step, type Wait, waitForAws } from "./step.ts";

/** Before the first import, so that whoever finds the load balancer after a crash looks for its certificates. */
export function markImports(diffInput: DiffInput): Step[] {
  if (!diffInput.live.certificates || !diffInput.desired.certificates?.some(({ kind }) => kind === "import")) return [];
  const tags = { [importsTag]: "true" };
  return pairBalancers(diffInput).flatMap(({ desired, live: balancer }) =>
    balancer && !balancer.tags[importsTag] && desired.listeners.some(({ certificates }) => certificates.length > 0)
      ? step({
          action: "update",
          resource: nameBalancer(balancer),
          differences: differencesOf({}, tags, "tag "),
          write: { operation: "AddTags", input: { arn: balancer.arn, tags } },
          after: (live) => editBalancer(live, balancer.arn, (before) => ({ tags: { ...before.tags, ...tags } })),
        })
      : [],
  );
}

export function unmarkImports({ desired, live: { balancers, certificates } }: DiffInput): Step[] {
  const isNeeded = desired.certificates?.some(({ kind }) => kind === "import");
  if (isNeeded || !certificates || certificates.some(({ content }) => content)) return [];
  return balancers
    .filter(({ tags }) => tags[importsTag])
    .map((balancer) =>
      step({
        action: "update",
        resource: nameBalancer(balancer),
        role: "side",
        differences: [{ field: `tag ${importsTag}`, from: balancer.tags[importsTag] }],
        write: { operation: "RemoveTags", input: { arn: balancer.arn, keys: [importsTag] } },
        after: (live) =>
          editBalancer(live, balancer.arn, ({ tags }) => ({ tags: filterRecord(tags, (key) => key !== importsTag) })),
      }),
    );
}

const shown = ({ names, serial, notAfter, keyType, fingerprint }: CertificateContent): Record<string, string> => ({
  names: sortedList(names),
  key: keyType,
  serial,
  expiry: formatTime(notAfter),
  fingerprint,
});

function importNew(diffInput: DiffInput, desired: ImportedCertificate, role: Step["role"]): Step {
  const { keyPair, content, owner, names } = desired;
  const resourceId = tagValueOf(desired.resourceId);
  return step({
    action: "create",
    resource: nameCertificate(desired),
    differences: differencesOf({}, shown(content)),
    owner,
    role,
    write: { operation: "ImportCertificate", input: { keyPair, tags: tagsFor(diffInput, resourceId, desired.tags) } },
    after: (live, { id }) => addCertificate(live, { arn: id, resourceId, names, status: "ISSUED", content }),
  });
}

/** ACM refuses a renewal with another type of key, or fewer key usages. That takes a new ARN, and the old one serves on. */
function renew(diffInput: DiffInput, desired: ImportedCertificate, { arn, content: before }: LiveCertificate): Step {
  const { keyPair, content, owner, names } = desired;
  const replacement = importNew(diffInput, desired, "side");
  if (before?.keyType !== content.keyType) return replacement;
  return step({
    action: "update",
    resource: nameCertificate(desired),
    differences: differencesOf(shown(before), shown(content)),
    owner,
    role: "side",
    write: { operation: "ImportCertificate", input: { keyPair, arn } },
    ifRefused: { invalid: [replacement] },
    after: (live) => editCertificate(live, arn, () => ({ names, content })),
  });
}

export function importCertificates(diffInput: DiffInput): StepOrWait[] {
  if (!diffInput.live.certificates) return [];
  return pairCertificates(diffInput).flatMap(({ desired, live }): StepOrWait[] => {
    if (desired.kind === "keep" && desired.isNotYetValid) {
      const resource = nameCertificate(desired);
      const text = { resource, evidence: `The ${resource} is not valid yet.`, remedy: "It is imported once it is." };
      return [waitForAws({ code: "CertificateNotImported", ...text }, Number.POSITIVE_INFINITY)];
    }
    if (desired.kind !== "import" || live?.content?.fingerprint === desired.content.fingerprint) return [];
    return [
      live ? renew(diffInput, desired, live) : importNew(diffInput, desired, desired.isRequired ? undefined : "side"),
    ];
  });
}

function inUse(certificate: LiveCertificate, users: readonly string[]): Wait {
  const resource = nameCertificate(certificate);
  const text = {
    code: "CertificateInUse",
    resource,
    evidence: `The ${resource} (${certificate.arn}) cannot be deleted while it is used by ${listInWords(users, "and", 3)}.`,
    remedy: "ACM notices within minutes that a listener has let go of it. Give anything else another certificate.",
  } as const;
  return waitForAws(text, 600_000);
}

export function deleteCertificates(diffInput: DiffInput): StepOrWait[] {
  const { certificates = [] } = diffInput.live;
  if (certificates.length === 0) return [];
  const attached = attachedCertificates(diffInput.live);
  const paired = new Set(pairCertificates(diffInput).map(({ live }) => live));
  const unused = certificates.filter((one) => !paired.has(one) && !attached.has(one.arn));
  return unused.flatMap((certificate): StepOrWait[] => {
    const { arn } = certificate;
    const deletion = step({
      action: "delete",
      resource: nameCertificate(certificate),
      role: "side",
      write: { operation: "DeleteCertificate", input: { arn } },
      after: (live) => ({ ...live, certificates: without(live.certificates ?? [], arn) }),
    });
    return unlessUnreadable(nameCertificate(certificate), undefined, () => {
      const users = diffInput.statusReads.certificates.users(arn);
      return [users.length > 0 ? inUse(certificate, users) : deleteRecords(diffInput, certificate, unused, deletion)];
    });
  });
}
