import type * as sdk from "@aws-sdk/client-elastic-load-balancing-v2";
import { refuse } from "../wire/errors.ts";
import type { Handlers } from "../wire/service.ts";
import { actionsView, storedActions } from "./actions.ts";
import { arnOf, atMost20, atMostOneSelector, invalid, isSame, oneOf, pageOf, within } from "./checks.ts";
import { relink } from "./forwarding.ts";
import type { Registry } from "./registry.ts";
import type { Listener, LoadBalancer } from "./state.ts";
import { withTags } from "./tagging.ts";
import { checkNotTargeted } from "./targets.ts";
import { tlsOf } from "./tls.ts";

type Settings = Omit<Listener, "arn" | "loadBalancerArn" | "defaultRule" | "ruleArns" | "attributes" | "tags">;

const protocols = {
  application: ["HTTP", "HTTPS"],
  network: ["TCP", "TLS", "UDP", "TCP_UDP", "QUIC", "TCP_QUIC"],
} as const;

function view(listener: Listener): sdk.Listener {
  const { defaultCertificate, alpnPolicy } = listener;
  return {
    ListenerArn: listener.arn,
    LoadBalancerArn: listener.loadBalancerArn,
    Port: listener.port,
    Protocol: listener.protocol,
    SslPolicy: listener.sslPolicy,
    Certificates: defaultCertificate ? [{ CertificateArn: defaultCertificate }] : undefined,
    AlpnPolicy: alpnPolicy ? [alpnPolicy] : undefined,
    MutualAuthentication: listener.mutualAuthentication,
    DefaultActions: actionsView(listener.defaultActions),
  };
}

function settingsOf(
  elb: Registry,
  balancer: LoadBalancer,
  input: Omit<sdk.ModifyListenerInput, "ListenerArn">,
  before: Partial<Settings> = {},
): Settings {
  const protocol = oneOf("Listener protocol", input.Protocol ?? before.protocol, protocols[balancer.type]);
  const port = within("Listener port", input.Port ?? before.port, 1, 65535);
  const slot = { balancer, protocol, port, replacing: before.defaultActions };
  return {
    protocol,
    port,
    ...tlsOf(elb, protocol, input, before),
    defaultActions: storedActions(elb, input.DefaultActions?.length ? input.DefaultActions : slot.replacing, slot),
  };
}

function portInUse(): never {
  return refuse("DuplicateListener", "A listener already exists on this port for this load balancer");
}

export function createListener(elb: Registry, input: sdk.CreateListenerInput): Listener {
  const balancer = elb.loadBalancer(input.LoadBalancerArn);
  const settings = settingsOf(elb, balancer, input);
  const tags = withTags(elb, {}, input.Tags);
  const existing = elb.listenersOf(balancer.arn).find(({ port }) => port === settings.port);
  if (existing) {
    return isSame({ ...existing, ...settings, certificates: existing.certificates }, existing) ? existing : portInUse();
  }
  const most = elb.world.quotas.listenersPerLoadBalancer;
  if (balancer.listenerArns.length >= most) {
    refuse("TooManyListeners", `A load balancer cannot have more than '${most}' listeners`);
  }
  const arn = elb.newArn("listener", balancer.arn);
  const listener: Listener = {
    arn,
    loadBalancerArn: balancer.arn,
    ...settings,
    defaultRule: { arn: elb.newArn("listener-rule", arn), tags: {} },
    ruleArns: [],
    attributes: {},
    tags,
  };
  elb.propagation.beforeChange(balancer.arn);
  elb.listeners.set(arn, listener);
  balancer.listenerArns.push(arn);
  relink(elb, balancer.arn);
  return listener;
}

function modifyListener(elb: Registry, input: sdk.ModifyListenerInput): Listener {
  const listener = elb.listener(input.ListenerArn);
  const balancer = elb.loadBalancer(listener.loadBalancerArn);
  const settings = settingsOf(elb, balancer, input, listener);
  const { protocol, port } = settings;
  if (port !== listener.port) {
    if (elb.listenersOf(balancer.arn).some((other) => other.port === port)) portInUse();
    checkNotTargeted(elb, listener);
  }
  if (protocol !== listener.protocol) {
    // The rules stay, so they must suit the new protocol.
    for (const { actions } of elb.rulesOf(listener.arn)) {
      storedActions(elb, actions, { balancer, protocol, port, replacing: actions });
    }
  }
  elb.propagation.beforeChange(balancer.arn);
  Object.assign(listener, settings);
  relink(elb, balancer.arn);
  return listener;
}

export function deleteListener(elb: Registry, listener: Listener): void {
  const balancer = elb.loadBalancer(listener.loadBalancerArn);
  elb.propagation.beforeChange(balancer.arn);
  for (const arn of listener.ruleArns) elb.rules.delete(arn);
  elb.listeners.delete(listener.arn);
  balancer.listenerArns = balancer.listenerArns.filter((arn) => arn !== listener.arn);
  relink(elb, balancer.arn);
}

function select(elb: Registry, { LoadBalancerArn, ListenerArns }: sdk.DescribeListenersInput): Listener[] {
  atMostOneSelector({ LoadBalancerArn, ListenerArns });
  if (LoadBalancerArn) return elb.listenersOf(LoadBalancerArn);
  if (!ListenerArns?.length) invalid("You must specify either listener ARNs or a load balancer ARN");
  return atMost20("ARNs", ListenerArns).map((arn) => elb.listener(arn));
}

export function listenerOperations(elb: Registry): Handlers<sdk.ElasticLoadBalancingV2> {
  return {
    CreateListener: (input) => ({ Listeners: [view(createListener(elb, input))] }),
    ModifyListener: (input) => ({ Listeners: [view(modifyListener(elb, input))] }),

    DescribeListeners(input, request) {
      const { items, next } = pageOf(select(elb, input), input, request, arnOf);
      return { Listeners: items.map(view), NextMarker: next };
    },

    DeleteListener({ ListenerArn }) {
      const listener = elb.listener(ListenerArn);
      checkNotTargeted(elb, listener);
      deleteListener(elb, listener);
      return {};
    },
  };
}
