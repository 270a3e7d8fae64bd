import { action, backend, exact, http, pattern, prefix, type Scenarios } from "../scenario-builder.ts";

const ip = { "target-type": "ip" };
const fixed = (statusCode: string, rest = {}) => ({
  type: "fixed-response",
  fixedResponseConfig: { statusCode, ...rest },
});

export const ingressRules: Scenarios = {
  "no-annotations"(s) {
    s.app();
    s.ingress();
  },
  "path-order"(s) {
    s.app();
    s.app("api");
    const paths = [
      prefix("/"),
      pattern("/static/*.css"),
      prefix("/api/", "api"),
      exact("/api"),
      prefix("/api/v2", "api"),
    ];
    const rules = [
      { host: "shop.example.com", http: { paths } },
      { host: "*.example.com", http: { paths: [pattern("")] } },
      { host: "bare.example.com" },
      { http: { paths: [pattern("", "api")] } },
    ];
    s.ingress(ip, { spec: { rules } });
  },
  "default-backend"(s) {
    s.app();
    s.app("api");
    s.ingress(ip, { paths: [prefix("/api", "api")], spec: { defaultBackend: backend("web") } });
    s.ingress(ip, { name: "only", spec: { rules: undefined, defaultBackend: backend("web") } });
  },
  "named-ports"(s) {
    const ports = [http, { name: "admin", port: 81, targetPort: "admin" }];
    s.app("web", { ports, pods: [{ namedPort: 9001 }, { namedPort: 9002 }] });
    s.ingress(ip, { paths: [prefix("/a", "web", 80), prefix("/b", "web", "http"), prefix("/c", "web", "admin")] });
  },
  "absent-backends"(s) {
    s.app();
    s.ingress(ip, { paths: [prefix("/gone", "gone"), action("/undefined", "undefined"), prefix("/")] });
  },
  "group-order"(s) {
    s.app();
    const group = { ...ip, "group.name": s.name };
    s.ingress({ ...group, "group.order": "10", tags: "team=a" }, { name: "a", host: "a.example.com" });
    s.ingress({ ...group, "group.order": "-5", tags: "cost=b" }, { name: "b", host: "b.example.com" });
    s.ingress({ ...group, "listen-ports": [{ HTTP: 8080 }] }, { name: "c", host: "c.example.com" });
    s.ingress({ ...group, "listen-ports": [{ HTTP: 80 }, { HTTP: 8080 }] }, { name: "d", host: "d.example.com" });
  },
  "fixed-actions"(s) {
    const away = { host: "other.example.com", path: "/#{path}/x", port: "443", protocol: "HTTPS", query: "a=b" };
    s.ingress(
      {
        "actions.down": fixed("503", { contentType: "application/json", messageBody: '{"down": true}' }),
        "actions.denied": fixed("403"),
        "actions.away": { type: "redirect", redirectConfig: { ...away, statusCode: "HTTP_302" } },
        "actions.short": { Type: "redirect", RedirectConfig: { Host: "short.example.com", StatusCode: "HTTP_301" } },
      },
      { paths: ["down", "denied", "away", "short"].map((name) => action(`/${name}`, name)) },
    );
  },
  "weighted-forward"(s) {
    s.app("blue");
    s.app("green");
    const forward = (weights: number[], rest = {}) => ({
      type: "forward",
      forwardConfig: {
        targetGroups: [
          { serviceName: "blue", servicePort: "80", weight: weights[0] },
          { serviceName: "green", servicePort: "http", weight: weights[1] },
        ],
        ...rest,
      },
    });
    s.ingress(
      {
        ...ip,
        "actions.sticky": forward([20, 80], { targetGroupStickinessConfig: { enabled: true, durationSeconds: 200 } }),
        "actions.aborted": forward([100, 0]),
        "actions.single": {
          type: "forward",
          forwardConfig: { targetGroups: [{ serviceName: "blue", servicePort: 80, weight: 7 }] },
        },
      },
      { paths: ["sticky", "aborted", "single"].map((name) => action(`/${name}`, name)) },
    );
  },
  "forward-to-own"(s) {
    const [first, , third] = ["-a", "-b", "-c"].map((suffix) => s.targetGroup("ip", { suffix }).targetGroupARN);
    s.app();
    const targetGroups = [
      { targetGroupARN: third, weight: 1 },
      { serviceName: "web", servicePort: 80, weight: 3 },
    ];
    s.ingress(
      {
        ...ip,
        "actions.arn": { type: "forward", targetGroupARN: first },
        "actions.name": { type: "forward", targetGroupName: `${s.name}-b` },
        "actions.mixed": { type: "forward", forwardConfig: { targetGroups } },
      },
      { paths: ["arn", "name", "mixed"].map((name) => action(`/${name}`, name)) },
    );
  },
  conditions(s) {
    s.app();
    const header = (httpHeaderName: string, config: object) => ({
      field: "http-header",
      httpHeaderConfig: { httpHeaderName, ...config },
    });
    const conditions = {
      web: [{ field: "host-header", hostHeaderConfig: { values: ["also.example.com"] } }],
      paths: [{ field: "path-pattern", pathPatternConfig: { values: ["/z", "/other"] } }],
      headers: [header("X-B", { values: ["2", "1"] }), header("X-A", { regexValues: ["^a+$"] })],
      methods: [{ field: "http-request-method", httpRequestMethodConfig: { values: ["POST", "GET"] } }],
      query: [{ field: "query-string", queryStringConfig: { values: [{ key: "k", value: "v" }, { value: "bare" }] } }],
      sources: [{ field: "source-ip", sourceIpConfig: { values: ["192.0.2.0/24", "10.0.0.0/8"] } }],
    };
    const named = Object.keys(conditions).slice(1);
    s.ingress(
      {
        ...ip,
        ...Object.fromEntries(Object.entries(conditions).map(([name, list]) => [`conditions.${name}`, list])),
        ...Object.fromEntries(named.map((name) => [`actions.${name}`, fixed("200", { messageBody: name })])),
      },
      { host: "shop.example.com", paths: [...named.map((name) => action(`/${name}`, name)), pattern("/*")] },
    );
  },
  "regex-transforms"(s) {
    s.app();
    s.app("api");
    s.ingress(
      {
        ...ip,
        "use-regex-path-match": "true",
        "conditions.api": [
          { field: "host-header", hostHeaderConfig: { regexValues: ["^api[0-9]+\\.example\\.com$"] } },
        ],
        "transforms.api": [
          { type: "url-rewrite", urlRewriteConfig: { rewrites: [{ regex: "^/api/(.+)$", replace: "/$1" }] } },
          {
            type: "host-header-rewrite",
            hostHeaderRewriteConfig: { rewrites: [{ regex: "^.*$", replace: "inner.example.com" }] },
          },
        ],
      },
      { paths: [pattern("/^/api/(.+)$", "api"), prefix("/shop")] },
    );
  },
  "redirect-pruning"(s) {
    s.app();
    s.ingress(
      {
        ...ip,
        "certificate-arn": s.certificate,
        "listen-ports": [{ HTTP: 80 }, { HTTPS: 443 }],
        "actions.ssl-redirect": {
          Type: "redirect",
          RedirectConfig: { Protocol: "HTTPS", Port: "443", StatusCode: "HTTP_301" },
        },
      },
      { paths: [action("/*", "ssl-redirect"), pattern("/users/*"), pattern("/*")] },
    );
  },
  "repeated-values"(s) {
    s.app();
    const hosts = { field: "host-header", hostHeaderConfig: { values: ["shop.example.com", "Other.example.com"] } };
    s.ingress({ ...ip, "conditions.web": [hosts] }, { host: "shop.example.com" });
  },
  "stray-annotations"(s) {
    s.app();
    s.ingress({ ...ip, "healthcheck-paht": "/ready", "ssl-policy": "ELBSecurityPolicy-TLS13-1-2-2021-06", tags: "" });
  },
  "class-annotation"(s) {
    s.app();
    s.ingress({ ...ip, "kubernetes.io/ingress.class": "alb" }, { spec: { ingressClassName: undefined } });
  },
  "loose-spelling"(s) {
    s.app();
    s.ingress({
      ...ip,
      tags: " team = shop , note=a=b",
      subnets: ` ${s.privateSubnets[1]} ,${s.privateSubnets[0]},`,
      "listen-ports": '[\n  {"HTTP": 80},\n  {"HTTP": 81}\n]\n',
      "inbound-cidrs": "10.0.0.0/8 , 192.0.2.0/24",
      "multi-cluster-target-group": "F",
    });
  },
};
