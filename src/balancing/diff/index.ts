import { attachWebAcls, setAddOns } from "./add-ons.ts";
import { setBalancerAttributes, setListenerAttributes, setTargetGroupAttributes } from "./attributes.ts";
import { createBalancers, updateBalancers } from "./balancers.ts";
import { addBindings, deleteBindings } from "./bindings.ts";
import { requestCertificates, validateCertificates } from "./certificate-requests.ts";
import { deleteCertificates, importCertificates, markImports, unmarkImports } from "./certificates.ts";
import { grant, grantBeforeAttaching, grantNewPorts, narrowOwnGroup, narrowReplacedGroups, revoke } from "./inbound.ts";
import type { DiffInput } from "./input.ts";
import {
  addCertificates,
  createListeners,
  deleteListeners,
  narrowKeptCertificates,
  removeCertificates,
  reportForeignRules,
  secureListeners,
  unsecureListeners,
  updateListeners,
  verifyClients,
} from "./listeners.ts";
import { narrowRoutes } from "./narrowing.ts";
import { deleteBalancers, deleteBeforeReplacing } from "./retirement.ts";
import { addRules, switchRules } from "./rules.ts";
import { createSecurityGroup, deleteSecurityGroups } from "./security-groups.ts";
import type { StepOrWait } from "./step.ts";
import { setTags } from "./tags.ts";
import { addTargetGroups, deleteTargetGroups, registerBalancer } from "./target-groups.ts";

export type Phase = (diffInput: DiffInput) => readonly StepOrWait[];

/** Make before break. Each phase sees what the earlier ones did, so no step names what does not exist yet. */
export const phases: readonly Phase[] = [
  // Clients that are to be shut out wait for nothing.
  narrowReplacedGroups,
  narrowOwnGroup,
  attachWebAcls,

  // Make: nothing here takes a request from where it goes now, unless its new backend can serve it.
  createSecurityGroup,
  grantBeforeAttaching,
  deleteBeforeReplacing,
  createBalancers,
  updateBalancers,
  setBalancerAttributes,
  markImports,
  importCertificates,
  requestCertificates,
  validateCertificates,
  addTargetGroups,
  setTargetGroupAttributes,
  addBindings,
  createListeners,
  secureListeners,
  verifyClients,
  addCertificates,
  addRules,
  registerBalancer,
  grantNewPorts,

  // Switch.
  updateListeners,
  switchRules,
  unsecureListeners,
  setListenerAttributes,
  setAddOns,
  narrowRoutes,

  // Break, from the front to the back. New clients come in once no front that is leaving would admit them.
  (diffInput) => deleteBalancers(diffInput, "network"),
  grant,
  revoke,
  removeCertificates,
  narrowKeptCertificates,
  (diffInput) => deleteListeners(diffInput, "network"),
  (diffInput) => deleteTargetGroups(diffInput, true),
  (diffInput) => [...deleteListeners(diffInput, "application"), ...deleteBalancers(diffInput, "application")],
  deleteBindings,
  (diffInput) => deleteTargetGroups(diffInput, false),
  deleteSecurityGroups,
  deleteCertificates,
  unmarkImports,
  reportForeignRules,
  setTags,
];

/** What still runs after a write has failed, so that the failure holds up no narrowing. */
export const phasesAfterFailure: readonly Phase[] = [narrowRoutes];
