import { once } from "node:events";
import { request } from "node:http";
import { connect as connectHttp2 } from "node:http2";
import { connect, type Socket } from "node:net";
import { text } from "node:stream/consumers";
import { connect as connectTls } from "node:tls";
import { onTestFinished } from "vitest";
import { serveLoadBalancers } from "../../../sandbox/dataplane/index.ts";
import { fixture, forwardTo } from "../simulated-aws/fixture.ts";

const everything = (CidrIp: string) => ({ IpProtocol: "-1", CidrIp });

/** Sends a text and gives the next one that arrives. */
export async function exchange(socket: Socket, sent: string) {
  socket.write(sent);
  return `${(await once(socket, "data"))[0]}`;
}

export const closed = (socket: Socket) => new Promise((resolve) => socket.resume().once("close", resolve));

/** A load balancer named `shop` that all may reach, in front of pods that a test starts and stops itself. */
export async function dataPlaneFixture(Type: "application" | "network", options = {}) {
  const made = await fixture(options);
  const { aws, clock, elb, ec2, vpcId, a, b } = made;
  const [front, back] = ["front", "back"].map((name) => aws.ec2.addSecurityGroup({ vpcId, name }).id);
  const open = (GroupId: string, cidr = "0.0.0.0/0") =>
    ec2.authorizeSecurityGroupIngress({ GroupId, ...everything(cidr) });
  const shut = (GroupId: string) => ec2.revokeSecurityGroupIngress({ GroupId, ...everything("0.0.0.0/0") });
  await Promise.all([open(front), open(back)]);
  const { arn, dnsName: hostname } = aws.elb.addLoadBalancer({
    Name: "shop",
    Type,
    Subnets: [a, b],
    SecurityGroups: [front],
  });
  const certificate = aws.acm.addCertificate({ domains: ["shop.example.com"] }).arn;

  const pods: Record<string, { name: string; address: string; group: string; runs: boolean; passes: boolean }> = {};
  const at = (id: string) => Object.values(pods).find(({ address }) => address === id);
  const plane = await serveLoadBalancers(aws, () => ({
    answers: ({ targetId }) => at(targetId).runs && at(targetId).passes,
    podAt: (id, port) => ({ uid: id, name: at(id).name, port, isRunning: () => at(id).runs }),
  }));
  onTestFinished(() => plane.stop());
  const proxyPort = Number(new URL(plane.proxy).port);

  const groupOf = (names: string[], more = {}) => {
    const group = made.addGroup(names.join("-") || "empty", more);
    for (const name of names) {
      const address = aws.ec2.addPodInterface(a, [back]);
      pods[name] = { name, address, group, runs: true, passes: true };
      aws.elb.addTargets({ TargetGroupArn: group, Targets: [{ Id: address }] });
    }
    return group;
  };
  const listen = async (Protocol: string, Port: number, to: string | object[]) => {
    const Certificates = ["HTTPS", "TLS"].includes(Protocol) ? [{ CertificateArn: certificate }] : undefined;
    const DefaultActions = typeof to === "string" ? forwardTo(to) : to;
    const listener = aws.elb.addListener({ LoadBalancerArn: arn, Protocol, Port, Certificates, DefaultActions });
    await clock.advance(300_000);
    return listener.arn;
  };
  const get = async (path = "/", { headers = {}, authority = hostname, body = undefined } = {}) => {
    const method = body ? "POST" : "GET";
    const all = { host: "shop.example.com", ...headers };
    const sent = { host: "127.0.0.1", port: proxyPort, path: `http://${authority}${path}`, method, headers: all };
    const [response] = await once(request({ ...sent, agent: false }).end(body), "response");
    return { status: response.statusCode, headers: response.headers, body: (await text(response)).trim() };
  };
  const dial = async (port: number) =>
    connect({ host: "127.0.0.1", port: await plane.portOf({ hostname, port }) }).on("error", () => {});
  const dialTls = async (port: number, { trusted = certificate, ...more } = {}) => {
    const [socket, ca] = [await dial(port), await plane.certificateOf(trusted)];
    const secure = connectTls({ socket, ca, servername: "shop.example.com", ...more }).on("error", () => {});
    await once(secure, "secureConnect");
    return secure;
  };
  const http2 = async (headers = {}, body?: Buffer) => {
    const socket = await dialTls(443, { ALPNProtocols: ["h2"] });
    const session = connectHttp2("https://shop.example.com", { createConnection: () => socket });
    const stream = session.request(headers, { endStream: false }).end(body);
    let trailers: object | undefined;
    stream.on("trailers", (received) => {
      trailers = received;
    });
    const [[head], answer] = await Promise.all([once(stream, "response"), text(stream)]);
    session.destroy();
    return { status: head[":status"], body: answer, trailers };
  };
  return {
    ...made,
    ...{ plane, proxyPort, hostname, pods, front, back, open, shut, groupOf, listen, get, dial, dialTls, http2 },
    balancer: arn,
    /** The distinct answers to many requests: a pod's name, or a status. */
    async answers(count = 12) {
      const responses = await Promise.all(Array.from({ length: count }, () => get()));
      return [...new Set(responses.map(({ status, body }) => (status === 200 ? body : `${status}`)))].sort();
    },
    deregister: (name: string) =>
      elb.deregisterTargets({ TargetGroupArn: pods[name].group, Targets: [{ Id: pods[name].address }] }),
  };
}
