import type { ObjectRef } from "../../../api/ref.ts";
import { digestOf } from "../../../common/digest.ts";
import type { Pod, PodShape } from "../../fit/index.ts";

const digests = new WeakMap<PodShape, string>();

/** Jobs and bare pods get new names on every run, and ReplicaSets on every rollout. */
function ownerOf({ owner }: Pod): string {
  if (owner === undefined || owner.kind === "Job") return "";
  return (owner.kind === "ReplicaSet" ? owner.name.replace(/-[a-z0-9]{6,10}$/, "") : owner.name).slice(0, 63);
}

/** Names a pod's workload and what it asks of a node, so that a pod which replaces it has the same key. */
export function workloadKey(pod: Pod): string {
  const { shape } = pod;
  let digest = digests.get(shape);
  if (digest === undefined) {
    const claims = shape.claims.filter(({ ephemeralOwner }) => ephemeralOwner === undefined);
    const topology = [shape.spread, shape.affinity, shape.antiAffinity].map((terms) =>
      terms.map(({ topologyKey }) => topologyKey),
    );
    const devices = shape.deviceClaims.flatMap(({ claim, template, isOwn }) => (isOwn ? template : claim) ?? []);
    digest = digestOf([shape.requests, shape.nodeRules, shape.hostPorts, shape.disks, claims, topology, ...devices]);
    digests.set(shape, digest);
  }
  return `${pod.namespace}/${ownerOf(pod)}/${digest}`;
}

export const isWorkload = ({ traits }: Pod): boolean => !traits.daemonSet && !traits.mirror;

/** Stands among the demands of a launch that is to be undone unless this object gets all its room. */
export const holderKey = ({ kind, uid }: ObjectRef): string => `${kind}:${uid}`;
