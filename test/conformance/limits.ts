// The tests that Ballast does not pass, under the limit that stands in the way.

export const limits: Readonly<Record<string, readonly string[]>> = {
  "An ALB cannot set or remove a request's headers.": [
    "HTTPRouteRequestHeaderModifier",
    "HTTPRouteBackendRequestHeaderModifier",
    "HTTPRouteRequestHeaderModifierBackendWeights",
  ],
  "An ALB rewrites hosts and paths, but these tests also set request headers.": [
    "HTTPRouteRewriteHost",
    "HTTPRouteRewritePath",
  ],
  "An ALB sets only a fixed list of response headers, and for a whole listener.": [
    "HTTPRouteResponseHeaderModifier",
    "HTTPRouteCORS",
  ],
  "An ALB matches query parameters whatever their case.": ["HTTPRouteQueryParamMatching"],
  "An ALB redirects only with 301 and 302.": ["HTTPRoute303Redirect", "HTTPRoute307Redirect", "HTTPRoute308Redirect"],
  "An ALB cannot redirect HTTPS to HTTP.": ["HTTPRouteRedirectPortAndScheme"],
  "An ALB cannot mirror a request.": [
    "HTTPRouteRequestMirror",
    "HTTPRouteRequestMultipleMirrors",
    "HTTPRouteRequestPercentageMirror",
  ],
  "An ALB's rules have no timeouts or retries.": [
    "HTTPRouteTimeoutRequest",
    "HTTPRouteTimeoutBackendRequest",
    "HTTPRouteRetry",
  ],
  "An ALB takes HTTP/2, and so gRPC, only over TLS, and these tests send it in clear text.": [
    "HTTPRouteBackendProtocolH2C",
    "GRPCExactMethodMatching",
    "GRPCRouteHeaderMatching",
    "GRPCRouteListenerHostnameMatching",
    "GRPCRouteNamedRule",
    "GRPCRouteWeight",
  ],
  "An ALB's rules cannot match the name that the client gave in its TLS handshake.": [
    "HTTPRouteHTTPSListenerDetectMisdirectedRequests",
  ],
  "An NLB cannot route by the name that the client gave in its TLS handshake, nor end TLS for only some names.": [
    "TLSRouteHostnameIntersection",
    "TLSRouteMixedTerminationSameNamespace",
  ],
  "A load balancer neither verifies a target's certificate nor presents one to it.": [
    "BackendTLSPolicy",
    "BackendTLSPolicyConflictResolution",
    "BackendTLSPolicyInvalidCACertificateRef",
    "BackendTLSPolicyInvalidKind",
    "BackendTLSPolicyObservedGenerationBump",
    "BackendTLSPolicySANValidation",
    "GatewayInvalidTLSBackendConfiguration",
    "GatewayTLSBackendClientCertificate",
  ],
  "A trust store takes its CA bundle only from S3, and Ballast has no bucket to put a ConfigMap's in.": [
    "GatewayFrontendClientCertificateValidation",
    "GatewayFrontendClientCertificateValidationInsecureFallback",
    "GatewayFrontendInvalidDefaultClientCertificateValidation",
    "GatewayInvalidFrontendClientCertificateValidation",
  ],
  "An ALB cannot be given an address.": ["GatewayStaticAddresses"],
  "A load balancer is no Pod, Service or ServiceAccount, which is what this test looks for.": ["GatewayInfrastructure"],
};
