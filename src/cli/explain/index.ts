import { readFlags } from "../../settings/flags.ts";
import { type ReadOnlyCommand, runReadOnly } from "../read-only/index.ts";
import { explainFlags } from "./flags.ts";

const command: ReadOnlyCommand = {
  usage: ["explain KIND/NAME [FLAG]...", "explain URL [FLAG]...", "explain --cloudtrail-event FILE [FLAG]..."],
  about: `Says why an object is as it is, and ends with the latest writes that were made for it. It only reads.
KIND is ingress (ing), service (svc), gateway (gtw), listenerset (lset), httproute, grpcroute, tcproute,
udproute, tlsroute, binding (tgb), pod (po), node (no), nodegroup (ng), capacitybuffer (cb),
provisioningrequest (provreq) or capacityquota (cq).`,
  examples: [
    ["ballast explain ingress/storefront -n shop", "Listeners, rules, target groups and the health of each target"],
    ["ballast explain httproute/storefront -n shop", "Whether each Gateway takes a route, and its rules there"],
    ["ballast explain pod/storefront-5d9c7-x2x4q -n shop", "Which gate holds a pod, or why it is pending"],
    ["ballast explain node/ip-10-0-4-17.ec2.internal", "What keeps a node"],
    ["ballast explain https://shop.example.com/cart", "The rule and backend that would serve a request"],
    ["ballast explain --cloudtrail-event alert.json", "Who made a call to AWS, and whether to worry"],
  ],
  flags: explainFlags,
  shortNames: { H: "header" },
  load: async () => async (request) => {
    const options = readFlags(explainFlags, request.given);
    const file = options("cloudtrail-event");
    if (file === undefined) return (await import("./run.ts")).runExplain(request);
    return (await import("../cloudtrail/run.ts")).explainTrail(request, file, options("offline"));
  },
};

export const explain = (args: string[]): Promise<number> => runReadOnly(command, args);
