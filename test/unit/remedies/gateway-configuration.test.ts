import { loadBalancerConfigurations } from "../../../src/api/gateway-configuration.ts";
import { emptyLiveStack } from "../../../src/balancing/model/live.ts";
import { attempt } from "../../../src/balancing/sources/attempt.ts";
import { contextOf } from "../../../src/balancing/sources/context.ts";
import { behaviourOf } from "../../../src/balancing/sources/gateway/classes.ts";
import { balancerOf, configurationOf } from "../../../src/balancing/sources/gateway/config/index.ts";
import { trimConfiguration, trimGateway } from "../../../src/balancing/sources/gateway/trim.ts";
import { factsWith, settingsWith } from "../../support/sources.ts";
import { translationRemedy } from "./translations.ts";

function configured(spec) {
  const metadata = { namespace: "infra", name: "edge" };
  const gateway = trimGateway({ metadata, spec: { listeners: [], infrastructure: { parametersRef: metadata } } });
  const own = trimConfiguration(loadBalancerConfigurations, { metadata, spec });
  const view = { gateways: { loadBalancerConfiguration: () => own } };
  const input = { facts: factsWith(), live: emptyLiveStack, lastGood: {} };
  const context = contextOf({ source: "alb-gateway", name: "infra/edge" }, view, settingsWith(), input);
  const configuration = configurationOf(gateway, { spec: {} }, behaviourOf("gateway.k8s.aws/alb"), context);
  const ports = [{ port: 443, protocol: "HTTPS" }];
  const desired = attempt(() => balancerOf({ configuration, type: "application", ports }, context));
  return { desired, problems: context.collector.problems };
}

translationRemedy("InvalidConfiguration", "a source range that is none", {
  cause: () => configured({ sourceRanges: ["office"] }),
  says: /infra\/edge: at spec.sourceRanges\[0\], "office" is not an address range. Write a CIDR, as in (\S+) or/,
  follow: (range) => configured({ sourceRanges: [range] }),
  gives: '"source":"10.0.0.0/16"',
});

translationRemedy("IneffectiveConfiguration", "a protocolPort with another protocol than the listener's", {
  cause: () => configured({ listenerConfigurations: [{ protocolPort: "TLS:443" }] }),
  says: /has no listener TLS:443, so the entry has no effect. Write (\S+), or remove the entry/,
  follow: (protocolPort) => configured({ listenerConfigurations: [{ protocolPort }] }),
  gives: '"fromPort":443',
});
