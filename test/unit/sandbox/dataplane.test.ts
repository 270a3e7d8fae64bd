import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer, request } from "node:http";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { WebSocket } from "ws";
import { issue } from "../../support/certificates.ts";
import { eventually } from "../../support/eventually.ts";
import { forwardTo, notFound, onPath } from "../simulated-aws/fixture.ts";
import { closed, dataPlaneFixture, exchange } from "./dataplane-fixture.ts";

const realistic = { profile: "realistic", timings: { latencyMs: 0, latencyMsOf: {}, readLagMs: 0, notFoundMs: 0 } };
const weighted = (weights: Record<string, number>) => [
  {
    Type: "forward",
    ForwardConfig: {
      TargetGroups: Object.entries(weights).map(([TargetGroupArn, Weight]) => ({ TargetGroupArn, Weight })),
    },
  },
];

describe("an ALB", () => {
  test("forwards, rewrites, redirects and answers as its rules say", async () => {
    const { aws, clock, groupOf, listen, get } = await dataPlaneFixture("application");
    const ListenerArn = await listen("HTTP", 80, notFound);
    const Transforms = [{ Type: "url-rewrite", UrlRewriteConfig: { Rewrites: [{ Regex: "^/api", Replace: "/v2" }] } }];
    const RedirectConfig = { Protocol: "HTTPS", Port: "443", StatusCode: "HTTP_301" };
    aws.elb.addRule({
      ListenerArn,
      Priority: 1,
      Conditions: onPath("/api/*"),
      Actions: forwardTo(groupOf(["api"])),
      Transforms,
    });
    aws.elb.addRule({
      ListenerArn,
      Priority: 2,
      Conditions: onPath("/old"),
      Actions: [{ Type: "redirect", RedirectConfig }],
    });
    expect((await get("/api/a")).status).toBe(503);
    await clock.advance(1000);

    const headers = { accept: "application/json", "x-forwarded-for": "192.0.2.9" };
    expect(JSON.parse((await get("/api/a?b=c", { headers, body: "x".repeat(200_000) })).body)).toMatchObject({
      pod: "api",
      port: 8080,
      method: "POST",
      url: "/v2/a?b=c",
      headers: { host: "shop.example.com", "x-forwarded-for": "192.0.2.9, 198.51.100.1", "x-forwarded-proto": "http" },
    });
    expect(await get("/old?a=b")).toMatchObject({
      status: 301,
      headers: { location: "https://shop.example.com:443/old?a=b" },
    });
    expect((await get("/other")).status).toBe(404);
  });

  test("shares requests by weight, and gives an empty group its share", async () => {
    const { elb, groupOf, listen, get, answers } = await dataPlaneFixture("application");
    const [blue, green, idle] = [groupOf(["blue"]), groupOf(["green"]), groupOf(["idle"])];
    const ListenerArn = await listen("HTTP", 80, weighted({ [blue]: 4, [green]: 1, [idle]: 0 }));
    const names: string[] = [];
    while (names.length < 100) names.push((await get()).body);
    expect(new Set(names)).toEqual(new Set(["blue", "green"]));
    expect(names.filter((name) => name === "blue").length / 100).toBeCloseTo(0.8, 0.7);
    await elb.modifyListener({ ListenerArn, DefaultActions: weighted({ [blue]: 1, [groupOf([])]: 1 }) });
    expect(await answers()).toEqual(["503", "blue"]);
  });

  test("uses the healthy targets, and all when none is", async () => {
    const { pods, groupOf, listen, answers } = await dataPlaneFixture("application");
    await listen("HTTP", 80, groupOf(["a", "b"]));
    expect(await answers()).toEqual(["a", "b"]);
    pods.a.passes = false;
    expect(await answers()).toEqual(["b"]);
    pods.b.runs = false;
    expect(await answers()).toEqual(["502", "a"]);
  });

  test("needs both security groups to let a request through", async () => {
    const { front, back, open, shut, groupOf, listen, get } = await dataPlaneFixture("application");
    await listen("HTTP", 80, groupOf(["a"]));
    await Promise.all([shut(front), open(front, "203.0.113.0/24")]);
    const headers = { "proxy-client-address": "203.0.113.7" };
    expect(await get()).toMatchObject({ status: 504, body: expect.stringContaining("keep 198.51.100.1 from port 80") });
    expect((await get("/", { headers })).body).toBe("a");
    await shut(back);
    expect(await get("/", { headers })).toMatchObject({ status: 504, body: expect.stringContaining("from port 8080") });
  });

  test.each([
    ["finishes within the deregistration delay", 1, true, 200],
    ["is cut at the end of the delay", 20, true, 502],
    ["is cut when its pod stops", 20, false, 502],
  ])("a slow request %s", async (_, seconds, keepsRunning, status) => {
    const { aws, clock, pods, groupOf, listen, get, deregister } = await dataPlaneFixture("application");
    aws.timings.targetDrainMs = 10_000;
    await listen("HTTP", 80, groupOf(["a"]));
    const sleeps = vi.spyOn(clock, "after");
    const slow = get(`/?seconds=${seconds}`);
    await eventually(() => expect(sleeps).toHaveBeenCalled());
    await deregister("a");
    expect((await get()).status).toBe(503);
    pods.a.runs = keepsRunning;
    await clock.advance(keepsRunning ? Math.min(seconds, 10) * 1000 : 0);
    expect((await slow).status).toBe(status);
  });

  test("ends TLS with the certificate for the name, and speaks HTTP/1.1 and HTTP/2", async () => {
    const { aws, elb, groupOf, listen, dialTls, http2 } = await dataPlaneFixture("application");
    const ListenerArn = await listen("HTTPS", 443, groupOf(["a"], { Protocol: "HTTPS" }));
    // Its key is of another type than the default certificate's.
    const { certificate, key } = await issue(["*.example.org"], { keyType: "RSA 2048" });
    const trusted = aws.acm.addCertificate({
      domains: ["*.example.org"],
      imported: { certificate, chain: "", key },
    }).arn;
    const other = () => dialTls(443, { trusted, servername: "blog.example.org" });
    await expect(other()).rejects.toThrow("self-signed");
    await elb.addListenerCertificates({ ListenerArn, Certificates: [{ CertificateArn: trusted }] });
    expect(await exchange(await other(), "GET / HTTP/1.1\r\nHost: x\r\n\r\n")).toMatch(/^HTTP\/1.1 200/);
    expect(JSON.parse((await http2({ accept: "application/json" })).body)).toMatchObject({
      pod: "a",
      headers: { "x-forwarded-port": "443", "x-forwarded-proto": "https" },
    });
  });

  test.each([
    ["GRPC", "HTTP", 200],
    ["GRPC", "HTTPS", 200],
    ["HTTP1", "HTTP", 464],
  ])("a gRPC call to a group of %s over %s gets %d", async (ProtocolVersion, Protocol, status) => {
    const { groupOf, listen, http2 } = await dataPlaneFixture("application");
    await listen("HTTPS", 443, groupOf(["pod"], { Protocol, ProtocolVersion }));
    const call = { ":method": "POST", ":path": "/shop.Cart/Get", "content-type": "application/grpc", te: "trailers" };
    const reply = { body: "\0\0\0\0\x05\n\x03pod", trailers: { "grpc-status": "0" } };
    expect(await http2(call, Buffer.alloc(5))).toMatchObject({ status, ...(status === 200 && reply) });
  });

  test("lets no request past authentication", async () => {
    const { groupOf, listen, http2 } = await dataPlaneFixture("application");
    const JwtValidationConfig = { Issuer: "https://id.example.com", JwksEndpoint: "https://id.example.com/keys" };
    const [forward] = forwardTo(groupOf(["a"]));
    await listen("HTTPS", 443, [
      { Type: "jwt-validation", Order: 1, JwtValidationConfig },
      { ...forward, Order: 2 },
    ]);
    expect(await http2()).toMatchObject({ status: 401, body: "" });
  });

  test("keeps a WebSocket while its target drains", async () => {
    const { clock, plane, hostname, groupOf, listen, deregister } = await dataPlaneFixture("application");
    await listen("HTTP", 80, groupOf(["a"]));
    const url = `ws://127.0.0.1:${await plane.portOf({ hostname, port: 80 })}`;
    const socket = new WebSocket(url);
    await once(socket, "open");
    await deregister("a");
    await expect(once(new WebSocket(url), "open")).rejects.toThrow("503");
    socket.send("hello");
    expect(`${(await once(socket, "message"))[0]}`).toBe("a: hello");
    await Promise.all([once(socket, "close"), clock.advance(1000)]);
  });

  test("under the realistic profile, sends to a deregistered target for a while", async () => {
    const { clock, pods, groupOf, listen, answers, deregister } = await dataPlaneFixture("application", realistic);
    await listen("HTTP", 80, groupOf(["a", "b"]));
    await deregister("a");
    await clock.advance(24_000);
    expect(await answers(30)).toEqual(["a", "b"]);
    pods.a.runs = false;
    expect(await answers(30)).toEqual(["502", "b"]);
    await clock.advance(1000);
    expect(await answers(30)).toEqual(["b"]);
  });

  test("under the realistic profile, fails requests if the old group is emptied right after a switch", async () => {
    const { clock, elb, groupOf, listen, answers, deregister } = await dataPlaneFixture("application", realistic);
    const [blue, green] = [groupOf(["blue"]), groupOf(["green"])];
    const ListenerArn = await listen("HTTP", 80, weighted({ [blue]: 1, [green]: 0 }));
    await elb.modifyListener({ ListenerArn, DefaultActions: forwardTo(green) });
    expect(await answers(30)).toEqual(["blue", "green"]);
    await deregister("blue");
    expect(await answers(30)).toEqual(["503", "blue", "green"]);
    await clock.advance(25_000);
    expect(await answers(30)).toEqual(["green"]);
  });
});

describe("an NLB", () => {
  test("passes TCP, HTTP and TLS through, and ends TLS on a TLS listener", async () => {
    const { groupOf, listen, get, dial, dialTls } = await dataPlaneFixture("network");
    await listen("TCP", 80, groupOf(["a"], { Protocol: "TCP" }));
    await listen("TLS", 443, groupOf(["b"], { Protocol: "TLS" }));
    expect(await exchange(await dial(80), "hello")).toBe("a: hello");
    expect((await get()).body).toBe("a");
    await expect(dialTls(80)).rejects.toThrow("self-signed");
    expect(await exchange(await dialTls(80, { rejectUnauthorized: false }), "hello")).toBe("a: hello");
    expect(await exchange(await dialTls(443), "hello")).toBe("b: hello");
  });

  test("keeps a connection past the drain, and ends one to an unhealthy target or on a deleted listener", async () => {
    const { clock, elb, pods, groupOf, listen, dial, deregister } = await dataPlaneFixture("network");
    const ListenerArn = await listen("TCP", 80, groupOf(["a", "b", "c"], { Protocol: "TCP" }));
    const open = {};
    for (let count = 0; count < 3; count++) {
      const socket = await dial(80);
      open[(await exchange(socket, "?"))[0]] = socket;
    }
    await deregister("a");
    await clock.advance(1000);
    pods.b.passes = false;
    await closed(open.b);
    expect(await exchange(open.a, "still")).toBe("a: still");
    await Promise.all([closed(open.a), closed(open.c), elb.deleteListener({ ListenerArn })]);
  });

  test("keeps each UDP flow on one target, until that has drained", async () => {
    const { clock, plane, hostname, groupOf, listen, get, deregister } = await dataPlaneFixture("network");
    await listen("UDP", 53, groupOf(["a", "b"], { Protocol: "UDP" }));
    const port = Number(await (await fetch(`${plane.proxy}/udp/${hostname}:53`)).text());
    const [first, second] = [createSocket("udp4"), createSocket("udp4")].map((socket) => socket.bind(0, "127.0.0.1"));
    onTestFinished(() => void [first.close(), second.close()]);
    const ask = async (socket) => {
      socket.send("?", port, "127.0.0.1");
      return `${(await once(socket, "message", { signal: AbortSignal.timeout(2000) }))[0]}`;
    };
    expect([await ask(first), await ask(second), await ask(second)]).toEqual(["a: ?", "b: ?", "b: ?"]);
    await deregister("a");
    expect(await ask(first)).toBe("a: ?");
    await clock.advance(1000);
    await eventually(async () => expect(await ask(first)).toBe("b: ?"));
    expect((await get("/", { authority: `${hostname}:53` })).body).toBe("shop has no listener on tcp port 53.");
  });

  test("passes a connection on to an ALB", async () => {
    const { aws, listener, elb, addGroup, groupOf, open, listen, get } = await dataPlaneFixture("network");
    const alb = aws.elb.listener(listener).loadBalancerArn;
    await open(aws.elb.loadBalancer(alb).securityGroupIds[0]);
    await elb.modifyListener({ ListenerArn: listener, DefaultActions: forwardTo(groupOf(["a"])) });
    const group = addGroup("alb", { Protocol: "TCP", Port: 80, TargetType: "alb" });
    aws.elb.addTargets({ TargetGroupArn: group, Targets: [{ Id: alb }] });
    await listen("TCP", 80, group);
    expect((await get()).body).toBe("a");
  });
});

test("the proxy leads to load balancers only", async () => {
  const { proxyPort, hostname, groupOf, listen, get } = await dataPlaneFixture("application");
  expect((await get()).body).toBe("shop is still provisioning.");
  await listen("HTTP", 80, groupOf(["a"]));
  let connections = 0;
  const own = createServer().on("connection", () => connections++);
  await once(own.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void own.close());
  const tunnel = async (path: string) => {
    const sent = request({ host: "127.0.0.1", port: proxyPort, method: "CONNECT", path }).end();
    const [response, socket] = await once(sent, "connect");
    return { status: response.statusCode, socket: socket.on("error", () => {}) };
  };
  const authority = `127.0.0.1:${own.address().port}`;
  expect(await get("/", { authority })).toMatchObject({
    status: 502,
    body: expect.stringContaining("not the hostname"),
  });
  expect((await tunnel(authority)).status).toBe(502);
  expect((await tunnel(`${hostname}:${own.address().port}`)).status).toBe(502);
  expect(connections).toBe(0);
  const { socket } = await tunnel(`${hostname.toUpperCase()}:80`);
  expect(await exchange(socket, "GET / HTTP/1.1\r\nHost: x\r\n\r\n")).toMatch(/^HTTP\/1.1 200/);
});
