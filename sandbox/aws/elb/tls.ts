import type * as sdk from "@aws-sdk/client-elastic-load-balancing-v2";
import { refuse } from "../wire/errors.ts";
import type { Handlers } from "../wire/service.ts";
import { invalid, oneOf, pageOf } from "./checks.ts";
import type { Registry } from "./registry.ts";
import type { Listener } from "./state.ts";

type Tls = Pick<Listener, "sslPolicy" | "defaultCertificate" | "certificates" | "alpnPolicy" | "mutualAuthentication">;
type TlsInput = Omit<sdk.ModifyListenerInput, "ListenerArn">;

const policyFamilies = [
  "2015-05|2016-08",
  "TLS-(1-0-2015-04|1-[12]-2017-01|1-2-Ext-2018-06)",
  "FS-(2018-06|1-[12]-2019-08|1-2-Res-(2019-08|2020-10))",
  "TLS13-1-([013]|2(-Res|-Ext[012])?)-(2021-06|FIPS-2023-04|(FIPS-)?PQ-2025-09)",
];
const sslPolicies = new RegExp(`^ELBSecurityPolicy-(${policyFamilies.join("|")})$`);
const alpnPolicies = ["HTTP1Only", "HTTP2Only", "HTTP2Optional", "HTTP2Preferred", "None"];

/** IAM's server certificates are not simulated, so any of this account's is assumed to exist. */
function usableCertificate(elb: Registry, { CertificateArn: arn = "" }: sdk.Certificate): string {
  if (!new RegExp(`^arn:${elb.world.partition}:(acm|iam):`).test(arn)) invalid(`Certificate ARN '${arn}' is not valid`);
  const isInIam = arn.startsWith(`arn:${elb.world.partition}:iam::${elb.ec2.accountId}:server-certificate/`);
  if (isInIam) return arn;
  const certificate = elb.acm.certificates.get(arn);
  if (certificate?.status !== "ISSUED") return refuse("CertificateNotFound", `Certificate '${arn}' not found`);
  if (certificate.domains.some((domain) => domain.includes("."))) return arn;
  return refuse(
    "UnsupportedCertificate",
    `The certificate '${arn}' must have a fully-qualified domain name, a supported signature, and a supported key size.`,
  );
}

function mutualAuthenticationOf(elb: Registry, given: sdk.MutualAuthenticationAttributes): Tls["mutualAuthentication"] {
  const Mode = oneOf("Mutual authentication mode", given.Mode, ["off", "passthrough", "verify"]);
  const { TrustStoreArn, IgnoreClientCertificateExpiry = false, AdvertiseTrustStoreCaNames = "off" } = given;
  if (Mode !== "verify") {
    const saysMore = TrustStoreArn || IgnoreClientCertificateExpiry || AdvertiseTrustStoreCaNames !== "off";
    return saysMore ? invalid(`Mutual authentication mode '${Mode}' takes no other settings`) : { Mode };
  }
  return {
    ...given,
    TrustStoreArn: elb.trustStore(TrustStoreArn ?? invalid("Mode 'verify' needs a trust store")).arn,
    IgnoreClientCertificateExpiry,
    AdvertiseTrustStoreCaNames: oneOf("AdvertiseTrustStoreCaNames", AdvertiseTrustStoreCaNames, ["on", "off"]),
    TrustStoreAssociationStatus: "active",
  };
}

function checkMutualFits(protocol: string, given: sdk.MutualAuthenticationAttributes = {}): void {
  const { Mode = "off", ClientCertificateIdentityFilters: filters = [] } = given;
  if (filters.length > 0 && (protocol !== "TLS" || Mode !== "verify")) {
    invalid("Client certificate identity filters need a TLS listener in mode 'verify'");
  }
  if (Mode !== "off" && protocol !== "HTTPS" && (protocol !== "TLS" || Mode !== "verify")) {
    invalid(`Mutual authentication mode '${Mode}' cannot be set for '${protocol}' listeners`);
  }
}

function alpnOf([policy, ...more]: readonly string[]): string | undefined {
  if (more.length > 0) invalid("Only one ALPN policy can be specified");
  if (policy === undefined || alpnPolicies.includes(policy)) return policy;
  return refuse("ALPNPolicyNotFound", `ALPN policy '${policy}' not found`);
}

/** What the request leaves out is kept. A listener that turns to plain text loses it all. */
export function tlsOf(elb: Registry, protocol: string, input: TlsInput, before: Partial<Tls>): Tls {
  const { Certificates: [certificate, ...more] = [], SslPolicy, AlpnPolicy = [], MutualAuthentication } = input;
  if (AlpnPolicy.length > 0 && protocol !== "TLS") invalid(`An ALPN policy cannot be set for '${protocol}' listeners`);
  checkMutualFits(protocol, MutualAuthentication);
  const none = {
    sslPolicy: undefined,
    defaultCertificate: undefined,
    alpnPolicy: undefined,
    mutualAuthentication: undefined,
  };
  if (protocol !== "HTTPS" && protocol !== "TLS") {
    if (certificate || SslPolicy) invalid(`Certificates and SSL policies cannot be set for '${protocol}' listeners`);
    return { ...none, certificates: [] };
  }
  if (more.length > 0) refuse("TooManyCertificates", "Up to '1' certificate ARNs can be specified");
  const defaultCertificate = certificate ? usableCertificate(elb, certificate) : before.defaultCertificate;
  if (!defaultCertificate) invalid(`A certificate must be specified for ${protocol} listeners`);
  const sslPolicy = SslPolicy ?? before.sslPolicy ?? "ELBSecurityPolicy-2016-08";
  if (!sslPolicies.test(sslPolicy)) refuse("SSLPolicyNotFound", `SSL policy '${sslPolicy}' not found`);
  const common = { ...none, sslPolicy, defaultCertificate, certificates: before.certificates ?? [] };
  const mutual = MutualAuthentication ?? before.mutualAuthentication;
  if (protocol === "HTTPS")
    return { ...common, mutualAuthentication: mutualAuthenticationOf(elb, mutual ?? { Mode: "off" }) };
  const alpnPolicy = alpnOf(AlpnPolicy) ?? before.alpnPolicy;
  return { ...common, alpnPolicy, mutualAuthentication: mutual && mutualAuthenticationOf(elb, mutual) };
}

function addCertificates(elb: Registry, listener: Listener, given: readonly sdk.Certificate[]): void {
  if (!listener.defaultCertificate) invalid(`Certificates cannot be added to '${listener.protocol}' listeners`);
  if (given.some(({ IsDefault }) => IsDefault)) invalid("IsDefault cannot be set when adding certificates");
  const certificates = [...new Set([...listener.certificates, ...given.map((one) => usableCertificate(elb, one))])];
  const extras = elb
    .listenersOf(listener.loadBalancerArn)
    .flatMap((other) =>
      (other === listener ? certificates : other.certificates).filter((arn) => arn !== other.defaultCertificate),
    );
  const most = elb.world.quotas.certificatesPerLoadBalancer;
  if (extras.length > most)
    refuse("TooManyCertificates", `A load balancer cannot have more than '${most}' certificates`);
  elb.propagation.beforeChange(listener.loadBalancerArn);
  listener.certificates = certificates;
}

export function certificateOperations(elb: Registry): Handlers<sdk.ElasticLoadBalancingV2> {
  return {
    AddListenerCertificates({ ListenerArn, Certificates = [] }) {
      addCertificates(elb, elb.listener(ListenerArn), Certificates);
      return { Certificates: Certificates.map(({ CertificateArn }) => ({ CertificateArn, IsDefault: false })) };
    },

    RemoveListenerCertificates({ ListenerArn, Certificates = [] }) {
      const listener = elb.listener(ListenerArn);
      const doomed = Certificates.map(({ CertificateArn = "" }) => CertificateArn);
      if (doomed.some((arn) => arn === listener.defaultCertificate && !listener.certificates.includes(arn))) {
        refuse("OperationNotPermitted", "The default certificate cannot be removed");
      }
      elb.propagation.beforeChange(listener.loadBalancerArn);
      listener.certificates = listener.certificates.filter((arn) => !doomed.includes(arn));
      return {};
    },

    DescribeListenerCertificates(input, request) {
      const { defaultCertificate, certificates } = elb.listener(input.ListenerArn);
      const all = [
        ...(defaultCertificate ? [{ CertificateArn: defaultCertificate, IsDefault: true }] : []),
        ...certificates.map((CertificateArn) => ({ CertificateArn, IsDefault: false })),
      ];
      const { items, next } = pageOf(all, input, request, (one) => `${one.CertificateArn} ${one.IsDefault}`);
      return { Certificates: items, NextMarker: next };
    },
  };
}
