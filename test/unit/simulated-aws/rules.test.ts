import { expect, test } from "vitest";
import { fixture, forwardTo, notFound, onPath, refusal } from "./fixture.ts";

const stripApi = [{ Type: "url-rewrite", UrlRewriteConfig: { Rewrites: [{ Regex: "^/api/(.*)$", Replace: "/$1" }] } }];

test("rules come back with mirrored fields and defaults, and the default rule last", async () => {
  const { elb, listener, group, addRule } = await fixture();
  addRule(2, { Actions: [{ Type: "redirect", RedirectConfig: { Protocol: "HTTPS", StatusCode: "HTTP_301" } }] });
  addRule(1, { Actions: [{ Type: "forward", ForwardConfig: { TargetGroups: [{ TargetGroupArn: group }] } }] });
  const ForwardConfig = { TargetGroups: [{ Weight: 1 }], TargetGroupStickinessConfig: { Enabled: false } };
  expect((await elb.describeRules({ ListenerArn: listener })).Rules).toMatchObject([
    {
      Priority: "1",
      Conditions: [{ Values: ["/*"], PathPatternConfig: { Values: ["/*"] } }],
      Actions: [{ TargetGroupArn: group, ForwardConfig }],
    },
    { Actions: [{ RedirectConfig: { Host: "#{host}", Port: "#{port}", Path: "/#{path}", Query: "#{query}" } }] },
    { Priority: "default", IsDefault: true },
  ]);
});

test("rules that AWS refuses are refused", async () => {
  const { aws, elb, listener, addRule } = await fixture();
  addRule(1);
  const create = (more) =>
    refusal(
      elb.createRule({ ListenerArn: listener, Priority: 2, Conditions: onPath("/a"), Actions: notFound, ...more }),
    );
  for (const Conditions of [
    [],
    onPath(..."abcdef"),
    onPath("/a b"),
    [...onPath("/a"), ...onPath("/b")],
    [{ ...onPath("/a")[0], Values: ["/a"] }],
    [{ Field: "path-pattern", PathPatternConfig: { RegexValues: ["(?=a)"] } }],
    [{ Field: "source-ip", SourceIpConfig: { Values: ["10.0.0.1"] } }],
  ]) {
    expect(await create({ Conditions }), JSON.stringify(Conditions)).toBe("ValidationError");
  }
  expect(await create({ Priority: 1 })).toBe("PriorityInUse");
  expect(await create({ Priority: 50_001 })).toBe("ValidationError");
  const loop = [{ Type: "redirect", RedirectConfig: { Port: "80", StatusCode: "HTTP_301" } }];
  expect(await create({ Actions: loop })).toBe("InvalidLoadBalancerAction");
  const onlyQuery = [{ Type: "redirect", RedirectConfig: { Query: "a=b", StatusCode: "HTTP_301" } }];
  expect(await create({ Actions: onlyQuery })).toBe("InvalidLoadBalancerAction");
  aws.quotas.rulesPerLoadBalancer = 1;
  expect(await create({})).toBe("TooManyRules");
});

test("rules can trade priorities in one call, and a clash moves none", async () => {
  const { aws, elb, listener, addRule } = await fixture();
  const [first, second, third] = [addRule(1), addRule(2), addRule(3)];
  const move = (...pairs) =>
    refusal(elb.setRulePriorities({ RulePriorities: pairs.map(([RuleArn, Priority]) => ({ RuleArn, Priority })) }));
  expect(await move([first, 2], [second, 1])).toBe("accepted");
  expect(await move([second, 9], [first, 3])).toBe("PriorityInUse");
  expect(aws.elb.rulesOf(listener).map(({ arn }) => arn)).toEqual([second, first, third]);
});

test("transforms stay until they are reset", async () => {
  const { elb, addRule } = await fixture();
  const RuleArn = addRule(1, { Transforms: stripApi });
  expect((await elb.modifyRule({ RuleArn, Actions: notFound, Transforms: [] })).Rules[0].Transforms).toEqual(stripApi);
  expect((await elb.modifyRule({ RuleArn, ResetTransforms: true })).Rules[0].Transforms).toEqual([]);
});

test("an OIDC secret is kept, but never returned or recorded", async () => {
  const { aws, elb, listener, addRule } = await fixture();
  const url = "https://login.example.com";
  const endpoints = { Issuer: url, AuthorizationEndpoint: url, TokenEndpoint: url, UserInfoEndpoint: url };
  const RuleArn = addRule(1);
  const guard = (secret) => {
    const AuthenticateOidcConfig = { ...endpoints, ClientId: "shop", ...secret };
    const Actions = [
      { Type: "authenticate-oidc", Order: 1, AuthenticateOidcConfig },
      { ...notFound[0], Order: 2 },
    ];
    return elb.modifyRule({ RuleArn, Actions });
  };
  await expect(guard({ ClientSecret: "hunter2" })).rejects.toThrow(/only on HTTPS/);
  const Certificates = [{ CertificateArn: aws.acm.addCertificate({ domains: ["example.com"] }).arn }];
  await elb.modifyListener({ ListenerArn: listener, Protocol: "HTTPS", Certificates });
  await expect(guard({ UseExistingClientSecret: true })).rejects.toThrow(/must be specified/);
  const reply = await guard({ ClientSecret: "hunter2" });
  await expect(guard({ ClientSecret: "hunter2", UseExistingClientSecret: true })).rejects.toThrow(/both/);
  await guard({ UseExistingClientSecret: true });
  expect(aws.elb.rule(RuleArn).actions[0].AuthenticateOidcConfig).toMatchObject({
    ClientSecret: "hunter2",
    Scope: "openid",
  });
  expect(JSON.stringify([reply, aws.calls])).not.toContain("hunter2");
});

test("a request meets the first rule whose conditions all hold", async () => {
  const { aws, addRule } = await fixture();
  const conditions = [
    [{ Field: "host-header", Values: ["*.example.com"] }, ...onPath("/a", "/a/*")],
    [{ Field: "http-header", HttpHeaderConfig: { HttpHeaderName: "X-Canary", Values: ["yes"] } }],
    [{ Field: "http-request-method", HttpRequestMethodConfig: { Values: ["POST"] } }],
    [{ Field: "query-string", QueryStringConfig: { Values: [{ Key: "v", Value: "2*" }] } }],
    [{ Field: "source-ip", SourceIpConfig: { Values: ["10.0.0.0/8"] } }],
    [{ Field: "path-pattern", PathPatternConfig: { RegexValues: ["^/\\d+$"] } }],
    [{ Field: "query-string", QueryStringConfig: { Values: [{ Key: "glob", Value: "a\\*?" }] } }],
  ];
  for (const [index, Conditions] of conditions.entries()) addRule(index + 1, { Conditions });
  const met = (request) => aws.elb.route({ loadBalancer: "web", port: 80, ...request }).rule?.priority;
  expect(met({ host: "Shop.Example.com:80", path: "/a?v=2", method: "POST" })).toBe(1);
  expect(met({ host: "shop.example.com:81", path: "/a?v=2", method: "POST" })).toBe(3);
  expect(met({ host: "shop.example.com", path: "/A" })).toBeUndefined();
  expect(met({ host: "example.com", path: "/a" })).toBeUndefined();
  expect(met({ headers: { "x-canary": "YES" } })).toBe(2);
  expect(met({ method: "POST" })).toBe(3);
  expect(met({ path: "/?V=21" })).toBe(4);
  expect(met({ sourceIp: "10.1.1.1" })).toBe(5);
  expect(met({ path: "/42" })).toBe(6);
  expect(met({ path: "/?glob=a*b" })).toBe(7);
  expect(met({ path: "/?glob=axb" })).toBeUndefined();
  expect(aws.elb.route({ loadBalancer: "web", port: 81 })).toBeUndefined();
});

test("a route gives the rewritten path and the serving targets, and fails open when none is healthy", async () => {
  const { aws, clock, group, addRule } = await fixture();
  addRule(1, { Actions: forwardTo(group), Transforms: stripApi });
  aws.elb.addTargets({ TargetGroupArn: group, Targets: [{ Id: "10.0.0.50" }, { Id: "10.0.0.51" }] });
  const route = () => aws.elb.route({ loadBalancer: "web", port: 80, path: "/api/orders" });
  const serving = () => route().targetGroups[0].serving.map(({ id }) => id);
  expect(route().path).toBe("/orders");
  expect(serving()).toEqual([]);
  await clock.advance(1000);
  aws.elb.answers = ({ address }) => address === "10.0.0.51";
  expect(serving()).toEqual(["10.0.0.51"]);
  aws.elb.answers = () => false;
  expect(serving()).toEqual(["10.0.0.50", "10.0.0.51"]);
});

test("Cognito gains session defaults, and excludes JWT validation", async () => {
  const { aws, elb, listener: ListenerArn } = await fixture();
  const Certificates = [{ CertificateArn: aws.acm.addCertificate({ domains: ["example.com"] }).arn }];
  const pool = {
    UserPoolArn: "arn:pool",
    UserPoolClientId: "shop",
    UserPoolDomain: "shop",
    AuthenticationRequestExtraParams: { a: "b" },
  };
  const cognito = { Type: "authenticate-cognito", Order: 1, AuthenticateCognitoConfig: pool };
  const jwt = {
    Type: "jwt-validation",
    Order: 2,
    JwtValidationConfig: { Issuer: "us", JwksEndpoint: "https://example.com/keys" },
  };
  const guard = async (...guards) => {
    const DefaultActions = [...guards, { ...notFound[0], Order: 3 }];
    return (await elb.modifyListener({ ListenerArn, Protocol: "HTTPS", Certificates, DefaultActions })).Listeners[0]
      .DefaultActions[0];
  };
  expect((await guard(cognito)).AuthenticateCognitoConfig).toMatchObject({ ...pool, SessionTimeout: 604_800 });
  expect(await guard(jwt)).toEqual(jwt);
  expect(await refusal(guard(cognito, jwt))).toBe("InvalidLoadBalancerAction");
});
