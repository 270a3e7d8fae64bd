import { Resolver } from "node:dns/promises";
import { once } from "node:events";
import { connect } from "node:net";
import { expect, test } from "vitest";
import { reservePort } from "../../../sandbox/host/ports.ts";
import { Teardown } from "../../../sandbox/host/teardown.ts";
import { eventually } from "../../support/eventually.ts";
import { dataPlaneFixture, exchange } from "./dataplane-fixture.ts";

// Only Linux has all of 127.0.0.0/8 on loopback.
test.runIf(process.platform === "linux")(
  "a load balancer's name leads to an address that has its listeners' ports, for as long as they exist",
  async ({ onTestFinished }) => {
    const { plane, hostname, elb, groupOf, listen } = await dataPlaneFixture("network");
    const resolver = new Resolver();
    resolver.setServers([`127.0.0.1:${await plane.serveNames()}`]);
    await expect(resolver.resolve4(hostname), "while it is provisioning").rejects.toThrow("ENOTFOUND");

    const teardown = new Teardown();
    onTestFinished(() => teardown.run());
    const port = await reservePort(teardown);
    const ListenerArn = await listen("TCP", port, groupOf(["a"], { Protocol: "TCP" }));
    const [host] = await resolver.resolve4(hostname);
    expect(host).toBe("127.1.0.1");
    const dial = async () => {
      const socket = connect({ host, port }).on("error", () => {});
      await once(socket, "connect");
      return socket;
    };
    expect(await exchange(await dial(), "hello")).toBe("a: hello");
    await expect(resolver.resolve4("example.com")).rejects.toThrow("ENOTFOUND");

    await elb.deleteListener({ ListenerArn });
    await eventually(() => expect(dial()).rejects.toThrow("ECONNREFUSED"));
  },
);
