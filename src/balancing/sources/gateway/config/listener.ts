// The settings of one port, from the entry in `listenerConfigurations` that names it.

import type { TargetGroupProtocol } from "../../../../api/binding.ts";
import type { ListenerConfiguration } from "../../../../api/gateway-configuration.ts";
import { describeRef } from "../../../../api/ref.ts";
import { groupBy, isDefined, unique } from "../../../../common/collections.ts";
import { listInWords } from "../../../../common/text.ts";
import { text } from "../../../../settings/parsers.ts";
import type { DesiredListener } from "../../../model/desired.ts";
import type { ForwardAction } from "../../../model/routing.ts";
import { objectDecoder, scalar } from "../../annotations/json.ts";
import { alpnPolicy, mutualAuthenticationIn } from "../../annotations/listener-decoders.ts";
import { arn, identifier } from "../../annotations/values.ts";
import type { TranslationContext } from "../../context.ts";
import { withTrustStoreArn } from "../../shared/authentication.ts";
import type { BalancerPort } from "./access.ts";
import { type GatewayConfiguration, overriddenRemedy } from "./configuration.ts";
import { Fields, listOfEach, truth } from "./fields.ts";

/** `certificates` are those that the configuration names, if any. */
export interface ListenerSettings extends Omit<DesiredListener, "defaultActions" | "rules" | "defaultOwner"> {
  /** For the forward of a network listener. */
  readonly stickiness?: ForwardAction["stickiness"];
}

type Entry = Fields<ListenerConfiguration>;

const protocolPortOf = ({ protocol, port }: BalancerPort): string => `${protocol}:${port}`;
const namedBy = (entry: Entry): string => entry.get("protocolPort", scalar(text))?.toUpperCase() ?? "";
const clientCertificates = objectDecoder((fields) => mutualAuthenticationIn(fields, "mode"));

/** The strongest first. Within one object, the last for a port counts. */
const entriesOf = ({ fields }: GatewayConfiguration): Entry[] =>
  fields.layers.flatMap((layer) => layer.items<ListenerConfiguration>("listenerConfigurations").toReversed());

export function warnOfOverriddenEntries(configuration: GatewayConfiguration): void {
  for (const [winner, ...losers] of groupBy(entriesOf(configuration), namedBy).values()) {
    for (const loser of losers.filter((each) => each.holderOf("protocolPort") === configuration.own)) {
      const remedy =
        winner?.holderOf("protocolPort") === configuration.own ? "Make one entry of the two." : overriddenRemedy;
      loser.warn(
        "protocolPort",
        `the entry has no effect, since ${winner?.label("protocolPort")} names the same listener`,
        remedy,
      );
    }
  }
}

export function warnOfUnmatchedEntries(configuration: GatewayConfiguration, ports: readonly BalancerPort[]): void {
  const { gateway, own } = configuration;
  const [entries, served] = [entriesOf(configuration), ports.map(protocolPortOf)];
  const unconfigured = ports.filter((port) => !entries.some((entry) => namedBy(entry) === protocolPortOf(port)));
  for (const entry of entries.filter((each) => !served.includes(namedBy(each)))) {
    const meant = unconfigured.find(({ port }) => namedBy(entry).endsWith(`:${port}`));
    if (!meant && (entry.holderOf("protocolPort") !== own || ports.length === 0)) continue;
    const fault = `the load balancer of ${describeRef(gateway)} has no listener ${namedBy(entry)}, so the entry has no effect`;
    const choices = meant ? protocolPortOf(meant) : listInWords(served, "or");
    entry.warn("protocolPort", fault, `Write ${choices}, or remove the entry.`);
  }
}

/** An entry that a slip has taken from its port does not take that port's TLS policy with it. */
function strandedPolicy(
  configuration: GatewayConfiguration,
  port: number,
  { live }: TranslationContext,
): string | undefined {
  const listeners = live.balancers.flatMap((balancer) => balancer.listeners);
  const policy = listeners.find((listener) => listener.port === port)?.sslPolicy;
  const isStranded = (entry: Entry): boolean =>
    entry.holderOf("protocolPort") === configuration.own &&
    !listeners.some((listener) => protocolPortOf(listener) === namedBy(entry)) &&
    entry.get("sslPolicy", scalar(identifier)) === policy;
  return entriesOf(configuration).some(isStranded) ? policy : undefined;
}

function warnOfUnused(entry: Entry, protocol: TargetGroupProtocol): void {
  const isSecure = protocol === "HTTPS" || protocol === "TLS";
  const isUnused: Partial<Record<keyof ListenerConfiguration, unknown>> = {
    defaultCertificate: !isSecure && entry.has("defaultCertificate"),
    certificates: !isSecure && entry.has("certificates"),
    sslPolicy: !isSecure && entry.has("sslPolicy"),
    alpnPolicy: protocol !== "TLS" && (entry.get("alpnPolicy", scalar(alpnPolicy)) ?? "None") !== "None",
    mutualAuthentication:
      protocol !== "HTTPS" && (entry.get("mutualAuthentication", clientCertificates)?.mode ?? "off") !== "off",
    targetGroupStickiness: protocol.startsWith("HTTP") && entry.get("targetGroupStickiness", truth),
  };
  for (const name of optionalFields.filter((each) => isUnused[each]))
    entry.warn(name, `it has no effect on a listener with the protocol ${protocol}`, "Remove it.");
}

const optionalFields = [
  "defaultCertificate",
  "certificates",
  "sslPolicy",
  "alpnPolicy",
  "mutualAuthentication",
  "targetGroupStickiness",
] as const;

function tlsOf(
  entry: Entry,
  protocol: "HTTPS" | "TLS",
  usualPolicy: string,
  { facts }: TranslationContext,
): Pick<DesiredListener, "certificates" | "sslPolicy" | "alpnPolicy" | "mutualAuthentication"> {
  const named = [entry.get("defaultCertificate", scalar(arn)), ...(entry.get("certificates", listOfEach(arn)) ?? [])];
  const common = {
    certificates: unique(named.filter(isDefined)),
    sslPolicy: entry.get("sslPolicy", scalar(identifier)) ?? usualPolicy,
  };
  if (protocol === "TLS") return { ...common, alpnPolicy: entry.get("alpnPolicy", scalar(alpnPolicy)) ?? "None" };
  const name = "mutualAuthentication";
  const stated = entry.get(name, clientCertificates);
  return {
    ...common,
    [name]: stated && entry.blaming(name, () => withTrustStoreArn(stated, facts, entry.label(name))),
  };
}

/** @throws ProblemError */
export function listenerSettingsOf(
  configuration: GatewayConfiguration,
  port: number,
  protocol: TargetGroupProtocol,
  context: TranslationContext,
): ListenerSettings {
  const { settings, collector } = context;
  const found = entriesOf(configuration).find((each) => namedBy(each) === protocolPortOf({ port, protocol }));
  const entry = found ?? new Fields<ListenerConfiguration>(collector);
  if (entry.get("quicEnabled", truth)) {
    const remedy = "Remove it, or serve this Gateway with the AWS Load Balancer Controller.";
    throw entry.refusal(
      "quicEnabled",
      "Ballast does not serve QUIC, so the load balancer is left as it is",
      remedy,
      "UnsupportedFeature",
    );
  }
  warnOfUnused(entry, protocol);
  const usualPolicy =
    (found ? undefined : strandedPolicy(configuration, port, context)) ?? settings.flag("default-ssl-policy");
  const isSticky = !protocol.startsWith("HTTP") && entry.get("targetGroupStickiness", truth);
  return {
    resourceId: String(port),
    port,
    protocol,
    ...(protocol === "HTTPS" || protocol === "TLS"
      ? tlsOf(entry, protocol, usualPolicy, context)
      : { certificates: [] }),
    tags: configuration.fields.tags("tags", settings),
    attributes: entry.attributes("listenerAttributes"),
    ...(isSticky && { stickiness: {} }),
  };
}
