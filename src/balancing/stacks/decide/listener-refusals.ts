// Keeps what AWS refuses of one listener from holding up the others of its Gateway.

import type { ObjectRef } from "../../../api/ref.ts";
import { unique } from "../../../common/collections.ts";
import type { Step } from "../../diff/step.ts";
import { hasResourceId } from "../../model/certificates.ts";
import { type GatewayReport, type ListenerReport, listenersIn } from "../../model/gateway-report.ts";
import { isRefused, type ListenerRefusal } from "../../model/listener-refusals.ts";
import type { LiveListener, LiveStack } from "../../model/live.ts";
import type { StepFailure } from "./converge.ts";

export interface RefusedListeners extends StepFailure {
  readonly refusal: ListenerRefusal;
  /** Those that it concerns, each with its Gateway or ListenerSet. */
  readonly listeners: readonly { readonly parent: ObjectRef; readonly name: string }[];
}

/** What AWS has answered. */
interface Answer {
  readonly kind: string;
  readonly code: string;
  readonly message: string;
}

/** The forward of an NLB's listener is its route's. */
const ofForward = /TargetGroup|Targets|TargetId|Action|IncompatibleProtocols/;

/** Of the ports that the write would open, the one that came last. The first is the Gateway's own. */
function newestPort(
  ports: readonly (number | undefined)[],
  report: GatewayReport,
  live: LiveStack,
): number | undefined {
  const open = live.securityGroups.flatMap(({ inbound }) => inbound.map(({ fromPort }) => fromPort));
  const all = unique(listenersIn(report).flatMap(({ listener }) => (listener.notAccepted ? [] : listener.port)));
  const newest = all.findLast((port) => ports.includes(port) && !open.includes(port));
  return all.some((port) => port !== newest && (open.includes(port) || ports.includes(port))) ? newest : undefined;
}

function refusalOf(
  { write, owner }: Step,
  error: Answer,
  report: GatewayReport,
  live: LiveStack,
): ListenerRefusal | undefined {
  const listenerAt = (arn: string): LiveListener | undefined =>
    live.balancers.flatMap(({ listeners }) => listeners).find((one) => one.arn === arn);
  const blames = (arn: string): boolean => error.code.includes("Certificate") || error.message.includes(arn);
  switch (write.operation) {
    case "CreateListener": {
      const { port, defaultCertificate: arn } = write.input;
      if (arn && blames(arn)) return { port, of: "certificate", arn };
      return owner && ofForward.test(error.code) ? undefined : { port, of: "listener" };
    }
    case "ModifyListener": {
      const { port, protocol, defaultCertificate: arn } = write.input;
      const before = listenerAt(write.input.arn);
      const isNew = before?.protocol === protocol && before.defaultCertificate !== arn;
      if (arn && isNew && blames(arn)) return { port, of: "certificate", arn };
      return owner ? undefined : { port, of: "settings" };
    }
    case "AddListenerCertificates": {
      const listener = listenerAt(write.input.arn);
      return listener && { port: listener.port, of: "certificate", arn: write.input.certificate };
    }
    case "AuthorizeSecurityGroupIngress": {
      const ports = write.input.permissions.flatMap((one) => (one.protocol.startsWith("icmp") ? [] : one.fromPort));
      const port = error.kind === "quota" ? newestPort(ports, report, live) : undefined;
      return port === undefined ? undefined : { port, of: "inbound" };
    }
    default:
      return undefined;
  }
}

/** A certificate that no listener has of its own is the configuration's, and serves those that have none. */
function concerned<T extends { listener: ListenerReport }>(onPort: T[], arn: string, live: LiveStack): T[] {
  const isIt = (one: string): boolean =>
    one === arn || (live.certificates ?? []).some((own) => own.arn === arn && hasResourceId(own, one));
  const choices = [
    onPort.filter(({ listener }) => listener.ownCertificates?.some(isIt)),
    onPort.filter(({ listener }) => !listener.ownCertificates?.length),
  ];
  return choices.find(({ length }) => length > 0) ?? onPort.slice(0, 1);
}

/** Undefined when the stack cannot go on without the step, or leaving it out has been tried. */
export function refusedListeners(
  step: Step,
  error: Answer,
  report: GatewayReport | undefined,
  live: LiveStack,
  earlier: readonly ListenerRefusal[],
): RefusedListeners | undefined {
  const refusal = report && refusalOf(step, error, report, live);
  if (!refusal) return undefined;
  const arn = refusal.of === "certificate" ? refusal.arn : undefined;
  // A successor must not take the place of a load balancer that serves the port, or one that may have moved to it.
  const isStaying = (port: number): boolean => listenersIn(report).some(({ listener }) => listener.port === port);
  const isReplacing =
    live.balancers.length > 1 &&
    live.balancers.some(({ listeners }) => listeners.some(({ port }) => port === refusal.port || !isStaying(port)));
  if (isReplacing || isRefused(earlier, refusal.port, refusal.of, arn)) return undefined;
  const onPort = listenersIn(report).filter(({ listener }) => listener.port === refusal.port && !listener.notAccepted);
  const listeners = (arn ? concerned(onPort, arn, live) : onPort).map(({ parent, listener: { name } }) => ({
    parent,
    name,
  }));
  return { step, error, refusal, listeners };
}
