// Each refusal of an annotation's parser, and a value that is written as its remedy says.
import { expect, test } from "vitest";
import { ingressTable } from "../../../src/balancing/sources/annotations/ingress.ts";
import { serviceTable } from "../../../src/balancing/sources/annotations/service.ts";

/** A value that is not a string is written as JSON. `fixed` gets what `says` captured, and may give several values. */
type Row = [name: string, wrong: unknown, says: RegExp, fixed: (...named: string[]) => unknown[]];

const arn = "arn:aws:elasticloadbalancing:eu-west-1:111122223333:targetgroup/old/1";
const [action, conditions] = ["actions.<name>", "conditions.<name>"];
const letters = (count: string | number) => "a".repeat(Number(count));
const forward = (...targetGroups) => ({ type: "forward", forwardConfig: { targetGroups } });
const web = { serviceName: "web", servicePort: 80 };
const weighted = (count: number, weight = 1) => Array.from({ length: count }, () => ({ ...web, weight }));
const redirect = (more) => ({ type: "redirect", redirectConfig: { statusCode: "HTTP_301", ...more } });
const response = (more) => ({ type: "fixed-response", fixedResponseConfig: { statusCode: "200", ...more } });
const methods = (...values) => ({ field: "http-request-method", httpRequestMethodConfig: { values } });
const hosts = (hostHeaderConfig) => ({ field: "host-header", hostHeaderConfig });
const url = "https://idp.example";
const oidc = (more) => ({
  issuer: url,
  authorizationEndpoint: url,
  tokenEndpoint: url,
  userInfoEndpoint: url,
  secretName: "login",
  ...more,
});

const ofIngress: Row[] = [
  ["auth-scope", "openid\nemail", /one line/, () => ["openid email"]],
  ["ssl-policy", "TLS 1.3", /one name, without spaces/, () => ["TLS-1-3"]],
  ["group.name", "a_b", /at most (\d+) letters, digits, hyphens and dots/, (most) => [letters(most), "a-1.b"]],
  ["load-balancer-name", "internal-a", /at most (\d+) letters, digits and hyphens/, (most) => [letters(most), "a-1"]],
  ["wafv2-acl-arn", "old/1", /the whole ARN/, () => [arn]],
  ["security-group-prefix-lists", "0a1b", /starts with (\S+)\./, (start) => [`${start}0a1b`]],
  ["healthcheck-path", "up", /starts with (\S+) and/, (start) => [`${start}up`]],
  ["success-codes", "2xx", /as in (\S+), (\S+) or (\S+)\./, (...examples) => examples],
  ["minimum-load-balancer-capacity", "Units=100", /Write (\w+)=n/, (key) => [`${key}=100`]],
  ["tags", "aws:team=shop", /without aws:/, () => ["team=shop"]],
  [
    "tags",
    `a=${letters(300)}`,
    /keys to (\d+) characters and values to (\d+)/,
    (key, value) => [`${letters(key)}=${letters(value)}`],
  ],
  ["target-node-labels", "the pool=web", /a key as it stands on the nodes/, () => ["example.com/pool=web"]],
  ["target-node-labels", "pool=web zone=a", /put commas between labels/, () => ["pool=web,zone=a"]],
  [
    "target-group-attributes",
    "stickiness.enabled=true,Stickiness.enabled=false",
    /Keep one/,
    () => ["stickiness.enabled=true"],
  ],
  [
    "target-group-attributes",
    "stickiness.enabled=perhaps",
    /(true) or (false)/,
    (...all) => all.map((one) => `stickiness.enabled=${one}`),
  ],
  ["inbound-cidrs", "office", /as in (\S+) or (\S+)\./, (...examples) => examples],
  ["listen-ports", '[{"HTTP": 80]', /Check its brackets/, () => ['[{"HTTP": 80}]']],
  ["listen-ports", [80], /Write it as \{"key": value\}/, () => [[{ HTTP: 80 }]]],
  ["listen-ports", [{ HTTP: [80] }], /Write a string or a number/, () => [[{ HTTP: "80" }], [{ HTTP: 80 }]]],
  ["listen-ports", [{ HTTP: 80 }, { HTTPS: 80 }], /Keep one/, () => [[{ HTTPS: 80 }]]],
  [
    "mutual-authentication",
    [{ port: 443, mode: "verify" }],
    /Name the trust store/,
    () => [[{ port: 443, mode: "verify", trustStore: "clients" }]],
  ],
  [
    "mutual-authentication",
    [{ port: 443, mode: "off", trustStore: "clients" }],
    /Keep only port and mode, or use (\w+)/,
    (mode) => [[{ port: 443, mode: "off" }], [{ port: 443, mode, trustStore: "clients" }]],
  ],
  [
    "auth-idp-oidc",
    oidc({ issuer: "idp.example" }),
    /from (\S+) on/,
    (start) => [oidc({ issuer: `${start}idp.example` })],
  ],
  ["auth-idp-oidc", oidc({ secretName: "shop/login" }), /Write its name/, () => [oidc({ secretName: "login" })]],
  [action, forward({ serviceName: "web" }), /Add "(\w+)"/, (key) => [forward({ serviceName: "web", [key]: 80 })]],
  [action, forward({ ...web, wieght: 1 }), /Did you mean "(\w+)"/, (key) => [forward({ ...web, [key]: 1 })]],
  [
    action,
    forward({}),
    /Give one of serviceName, (\w+) and (\w+)/,
    (byArn, byName) => [forward(web), forward({ [byArn]: arn }), forward({ [byName]: "old" })],
  ],
  [action, forward(...weighted(6)), /List at most (\d+)/, (most) => [forward(...weighted(Number(most)))]],
  [
    action,
    forward(web, web),
    /weight from (\d+) to (\d+)/,
    (...ends) => ends.map((end) => forward(...weighted(2, Number(end)))),
  ],
  [action, forward(), /Give it at least one/, () => [forward(web)]],
  [
    action,
    { type: "forward" },
    /Give one of forwardConfig, (\w+) and (\w+)/,
    (byArn, byName) => [forward(web), { type: "forward", [byArn]: arn }, { type: "forward", [byName]: "old" }],
  ],
  [
    action,
    redirect({ port: "https" }),
    /a port number or (\S+)\./,
    (port) => [redirect({ port }), redirect({ port: 443 })],
  ],
  [
    action,
    redirect({ path: "new" }),
    /at most (\d+) characters that start with (\S)/,
    (most, start) => [redirect({ path: start.padEnd(Number(most), "a") })],
  ],
  [
    action,
    response({ statusCode: "302" }),
    /a (\d)XX, (\d)XX or (\d)XX/,
    (...all) => all.map((first) => response({ statusCode: `${first}00` })),
  ],
  [
    action,
    response({ messageBody: letters(2000) }),
    /at most ([\d,]+) /,
    (most) => [response({ messageBody: letters(most.replace(",", "")) })],
  ],
  [conditions, [methods("GET, PUT")], /such as (\w+)/, (method) => [[methods(method)]]],
  [conditions, [methods()], /Give it at least one item/, () => [[methods("GET")]]],
  [conditions, [hosts({ values: [""] })], /a value that is not empty/, () => [[hosts({ values: ["a.example"] })]]],
  [
    conditions,
    [hosts({})],
    /Give either (\w+) or (\w+)/,
    (...keys) => keys.map((key) => [hosts({ [key]: ["a.example"] })]),
  ],
];

const ofService: Row[] = [
  ["private-ipv4-addresses", "10.0.1", /such as (\S+)\./, (example) => [example]],
  ["ipv6-addresses", "10.0.1.20", /such as (\S+)\./, (example) => [example]],
  [
    "source-nat-ipv6-prefixes",
    "2001:db8::/64",
    /of (\d+) bits Write one, or (\w+)/,
    (bits, word) => [`2001:db8::/${bits}`, word],
  ],
  [
    "actions.<PROTOCOL>-<port>",
    forward(...weighted(6)),
    /List at most (\d+)/,
    (most) => [forward(...weighted(Number(most)))],
  ],
];

for (const [{ rows }, table] of [
  [ingressTable, ofIngress],
  [serviceTable, ofService],
] as const) {
  for (const [name, wrong, says, fixed] of table) {
    test(`${name}: ${says.source}`, () => {
      const read = (value: unknown) => rows[name].read(typeof value === "string" ? value : JSON.stringify(value));
      let text = "It is accepted.";
      try {
        read(wrong);
      } catch ({ fault, remedy }) {
        text = `${fault} ${remedy}`;
      }
      const [, ...named] = says.exec(text) ?? expect.fail(`${says} is not in: ${text}`);
      for (const value of fixed(...named)) expect(read(value)).toBeDefined();
    });
  }
}
