import type * as sdk from "@aws-sdk/client-ec2";
import { tagList } from "../tags.ts";
import { refuse } from "../wire/errors.ts";
import type { Handlers } from "../wire/service.ts";
import { isIpv6 } from "./addresses.ts";
import type { Ec2 } from "./ec2.ts";
import { describe, type FilterTable } from "./filters.ts";
import type { Instance, NetworkInterface } from "./state.ts";

const stateCodes = { pending: 0, running: 16, "shutting-down": 32, terminated: 48, stopping: 64, stopped: 80 };

function stateView(Name: sdk.InstanceStateName): sdk.InstanceState {
  return { Name, Code: stateCodes[Name] };
}

function groupsView(ec2: Ec2, ids: readonly string[]): sdk.GroupIdentifier[] {
  return ids.map((GroupId) => ({ GroupId, GroupName: ec2.securityGroups.get(GroupId)?.name }));
}

/** Every interface is in use, and is attached only once. */
function attachmentIdOf({ id }: NetworkInterface): string {
  return id.replace("eni-", "eni-attach-");
}

const statusOf = ({ isDetached }: NetworkInterface): "available" | "in-use" => (isDetached ? "available" : "in-use");

function interfaceView(ec2: Ec2, eni: NetworkInterface): sdk.NetworkInterface & sdk.InstanceNetworkInterface {
  const prefixes = eni.prefixes.map(({ cidr }) => cidr);
  return {
    NetworkInterfaceId: eni.id,
    OwnerId: ec2.accountId,
    VpcId: eni.vpcId,
    SubnetId: eni.subnetId,
    AvailabilityZone: ec2.subnets.get(eni.subnetId)?.zone,
    InterfaceType: eni.type,
    Description: eni.description,
    Status: statusOf(eni),
    Groups: groupsView(ec2, eni.groupIds),
    PrivateIpAddress: eni.addresses[0],
    PrivateIpAddresses: eni.addresses.map((PrivateIpAddress, index) => ({ PrivateIpAddress, Primary: index === 0 })),
    Ipv6Addresses: eni.ipv6Addresses.map((Ipv6Address) => ({ Ipv6Address })),
    Ipv4Prefixes: prefixes.filter((cidr) => !isIpv6(cidr)).map((Ipv4Prefix) => ({ Ipv4Prefix })),
    Ipv6Prefixes: prefixes.filter(isIpv6).map((Ipv6Prefix) => ({ Ipv6Prefix })),
    Attachment: {
      AttachmentId: attachmentIdOf(eni),
      InstanceId: eni.instanceId,
      DeviceIndex: eni.deviceIndex,
      Status: "attached",
    },
    TagSet: tagList(eni.tags),
  };
}

function interfacesOf(ec2: Ec2, instance: Instance): NetworkInterface[] {
  return instance.interfaceIds.flatMap((id) => ec2.interfaces.get(id) ?? []);
}

function instanceView(ec2: Ec2, instance: Instance): sdk.Instance {
  const interfaces = interfacesOf(ec2, instance);
  const { vpcId, subnetId, privateIp, privateDnsName, ipv6Address } = instance;
  const inNetwork = {
    VpcId: vpcId,
    SubnetId: subnetId,
    PrivateIpAddress: privateIp,
    PrivateDnsName: privateDnsName,
    Ipv6Address: ipv6Address,
  };
  return {
    InstanceId: instance.id,
    // AWS adds instance types faster than the SDK's list of them grows.
    InstanceType: instance.type as sdk._InstanceType,
    ImageId: instance.imageId,
    State: stateView(instance.state),
    LaunchTime: new Date(instance.launchedAt),
    Placement: { AvailabilityZone: instance.zone, Tenancy: "default" },
    InstanceLifecycle: instance.spot ? "spot" : undefined,
    ...(instance.state === "terminated" ? { PrivateDnsName: "" } : inNetwork),
    SecurityGroups: groupsView(ec2, interfaces[0]?.groupIds ?? []),
    NetworkInterfaces: interfaces.map((eni) => interfaceView(ec2, eni)),
    Tags: tagList(instance.tags),
  };
}

/** As in AWS, an address taken from a delegated prefix matches no address filter. */
const indexedFilters =
  /^(attachment\.instance-id|group-id|mac-address|private-dns-name|private-ip-address|subnet-id|vpc-id)$/;

function interfaceFilters(ec2: Ec2): FilterTable<NetworkInterface> {
  return {
    "network-interface-id": (eni) => eni.id,
    "vpc-id": (eni) => eni.vpcId,
    "subnet-id": (eni) => eni.subnetId,
    "availability-zone": (eni) => ec2.subnets.get(eni.subnetId)?.zone,
    "group-id": (eni) => eni.groupIds,
    "interface-type": (eni) => eni.type,
    description: (eni) => eni.description,
    status: statusOf,
    "private-ip-address": (eni) => eni.addresses,
    "addresses.private-ip-address": (eni) => eni.addresses,
    "ipv6-addresses.ipv6-address": (eni) => eni.ipv6Addresses,
    "attachment.attachment-id": attachmentIdOf,
    "attachment.instance-id": (eni) => eni.instanceId,
    "attachment.device-index": (eni) => eni.deviceIndex,
  };
}

function instanceFilters(ec2: Ec2): FilterTable<Instance> {
  const ofInterfaces = (read: (eni: NetworkInterface) => string[]): FilterTable<Instance>[string] => {
    return (instance) => interfacesOf(ec2, instance).flatMap(read);
  };
  return {
    "instance-id": (instance) => instance.id,
    "instance-type": (instance) => instance.type,
    "instance-state-name": (instance) => instance.state,
    "instance-lifecycle": (instance) => (instance.spot ? "spot" : undefined),
    "availability-zone": (instance) => instance.zone,
    "vpc-id": (instance) => (instance.state === "terminated" ? undefined : instance.vpcId),
    "subnet-id": (instance) => (instance.state === "terminated" ? undefined : instance.subnetId),
    "private-dns-name": (instance) => instance.privateDnsName,
    "private-ip-address": (instance) => instance.privateIp,
    "instance.group-id": ofInterfaces((eni) => eni.groupIds),
    "network-interface.network-interface-id": (instance) => instance.interfaceIds,
    "network-interface.addresses.private-ip-address": ofInterfaces((eni) => eni.addresses),
    "network-interface.ipv6-addresses.ipv6-address": ofInterfaces((eni) => eni.ipv6Addresses),
  };
}

export function instanceOperations(ec2: Ec2): Handlers<sdk.EC2> {
  return {
    DescribeNetworkInterfaces(input, request) {
      const isNarrow =
        input.NetworkInterfaceIds?.length || input.Filters?.some(({ Name = "" }) => indexedFilters.test(Name));
      if (!isNarrow && input.MaxResults === undefined && ec2.interfaces.size > ec2.world.quotas.unpagedInterfaces) {
        refuse(
          "OperationNotPermitted",
          "This account has too many network interfaces for a request that is not paginated.",
        );
      }
      const { items, next } = describe(input, request, {
        from: ec2.interfaces,
        ids: input.NetworkInterfaceIds,
        notFound: "InvalidNetworkInterfaceID.NotFound",
        filters: interfaceFilters(ec2),
      });
      return { NetworkInterfaces: items.map((eni) => interfaceView(ec2, eni)), NextToken: next };
    },

    DescribeInstances(input, request) {
      const { items, next } = describe(input, request, {
        from: ec2.instances,
        ids: input.InstanceIds,
        notFound: "InvalidInstanceID.NotFound",
        filters: instanceFilters(ec2),
      });
      return {
        Reservations: items.map((instance) => ({
          ReservationId: instance.id.replace("i-", "r-"),
          OwnerId: ec2.accountId,
          Instances: [instanceView(ec2, instance)],
        })),
        NextToken: next,
      };
    },

    TerminateInstances: ({ InstanceIds = [] }) => ({
      TerminatingInstances: InstanceIds.map((id) => ec2.instance(id)).map(({ id, state }) => ({
        InstanceId: id,
        PreviousState: stateView(state),
        CurrentState: stateView(ec2.terminateInstance(id).state),
      })),
    }),
  };
}
