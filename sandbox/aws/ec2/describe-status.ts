import type * as sdk from "@aws-sdk/client-ec2";
import type { Handlers } from "../wire/service.ts";
import type { Ec2 } from "./ec2.ts";
import { describe } from "./filters.ts";
import type { Instance } from "./state.ts";

function spotStatus({ state, spotWarning, launchedAt, stateSince }: Instance): sdk.SpotInstanceStatus {
  if (state === "shutting-down" || state === "terminated") {
    const Code = spotWarning ? "instance-terminated-no-capacity" : "instance-terminated-by-user";
    return { Code, UpdateTime: new Date(stateSince) };
  }
  return {
    Code: spotWarning ? "marked-for-termination" : "fulfilled",
    UpdateTime: new Date(spotWarning?.at ?? launchedAt),
  };
}

const requestIdOf = ({ id }: Instance): string => id.replace("i-", "sir-");

/** What EC2 tells of the instances that it is going to take away. */
export function statusOperations(ec2: Ec2): Handlers<sdk.EC2> {
  return {
    /** Nothing boots, so there is no output. */
    GetConsoleOutput: ({ InstanceId = "" }) => ({ InstanceId: ec2.instance(InstanceId).id }),

    DescribeSpotInstanceRequests(input, request) {
      const spot = [...ec2.instances.values()].filter((instance) => instance.spot);
      const { items, next } = describe(input, request, {
        from: new Map(spot.map((instance) => [requestIdOf(instance), instance])),
        ids: input.SpotInstanceRequestIds,
        notFound: "InvalidSpotInstanceRequestID.NotFound",
        filters: { "instance-id": ({ id }) => id, "status-code": (instance) => spotStatus(instance).Code },
      });
      const SpotInstanceRequests = items.map(
        (instance): sdk.SpotInstanceRequest => ({
          SpotInstanceRequestId: requestIdOf(instance),
          InstanceId: instance.id,
          Type: "one-time",
          State: instance.state === "terminated" ? "closed" : "active",
          Status: spotStatus(instance),
        }),
      );
      return { SpotInstanceRequests, NextToken: next };
    },

    DescribeInstanceStatus(input, request) {
      const { items, next } = describe(input, request, {
        from: ec2.instances,
        ids: input.InstanceIds,
        notFound: "InvalidInstanceID.NotFound",
        filters: { "event.code": ({ events = [] }) => events.map(({ code }) => code) },
      });
      const InstanceStatuses = items
        .filter(({ state }) => state === "running" || input.IncludeAllInstances)
        .map(({ id, zone, state, events }) => ({
          InstanceId: id,
          AvailabilityZone: zone,
          InstanceState: { Name: state },
          Events: events?.map((event) => ({
            InstanceEventId: event.id,
            Code: event.code,
            Description: event.description,
            NotBefore: new Date(event.notBefore),
            NotAfter: event.notAfter === undefined ? undefined : new Date(event.notAfter),
          })),
        }));
      return { InstanceStatuses, NextToken: next };
    },
  };
}
