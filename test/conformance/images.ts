// What runs for the pods of the suite's manifests.
import type { Image } from "../../sandbox/containers/images.ts";
import { loopback } from "../../sandbox/host/ports.ts";

/** The variables that move the echo server's ports, with their defaults, in each of its modes. */
function portsOf(env: Readonly<Record<string, string>>): Record<string, number> {
  const ifTls = (name: string): Record<string, number> => (env.TLS_SERVER_CERT ? { [name]: 8443 } : {});
  if (env.UDP_ECHO_SERVER) return { UDP_PORT: 8080 };
  if (env.TCP_ECHO_SERVER) return { TCP_PORT: 3000, ...ifTls("TLS_PORT") };
  return { HTTP_PORT: 3000, ...(!env.GRPC_ECHO_SERVER && { H2C_PORT: 3001 }), ...ifTls("HTTPS_PORT") };
}

/** The real CoreDNS would ask public resolvers. This sends each query back as a reply with no records. */
const emptyDns = `const socket = require("node:dgram").createSocket("udp4").bind(Number(process.argv[1]), "${loopback}");
socket.on("message", (query, { port, address }) => socket.send(query.fill(query[2] | 128, 2, 3), port, address));`;

/** The echo server listens on every interface, so these are for a namespace that has only loopback. */
export function imagesOf(echo: string): Record<string, Image> {
  return {
    async "echo-basic"({ env, portOf }) {
      const variables: string[] = [];
      for (const [name, usual] of Object.entries(portsOf(env))) {
        variables.push(`${name}=${await portOf(Number(env[name] ?? usual), name === "UDP_PORT" ? "udp" : "tcp")}`);
      }
      return ["env", ...variables, echo];
    },
    coredns: async ({ portOf }) => [process.execPath, "--eval", emptyDns, `${await portOf(53, "udp")}`],
  };
}
