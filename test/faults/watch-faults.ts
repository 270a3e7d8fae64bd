// Tampers with what the controller's watches deliver.
import { setTimeout as sleep } from "node:timers/promises";
import type { Stream } from "../support/relay.ts";
import type { Injection, InjectionContext } from "./injection.ts";

const spellMs = 1500;
const expired = JSON.stringify({ type: "ERROR", object: { kind: "Status", code: 410, reason: "Expired" } });

/** The last event of each object, in their order. */
function merged(events: readonly string[]): string[] {
  const uids = events.map((event) => JSON.parse(event).object.metadata?.uid);
  return events.filter((_, index) => uids.lastIndexOf(uids[index]) === index);
}

/** What the client gets in place of the events that were held back. A real server loses none without saying so. */
const releases = {
  "late-events": (events: string[]) => events,
  "merged-events": merged,
  "dropped-events": () => [expired],
};

/** Holds back the events of one kind for a spell, from its first. */
function holdEvents({ rig: { relay } }: InjectionContext, resource: string, release: (events: string[]) => string[]) {
  const held = new Map<Stream, string[]>();
  let spell: Promise<void> | undefined;
  relay.interceptor = {
    onEvent(stream, event) {
      if (stream.resource !== resource || (!spell && event.includes('"type":"BOOKMARK"'))) return stream.send(event);
      held.set(stream, [...(held.get(stream) ?? []), event]);
      spell ??= sleep(spellMs).then(() => {
        relay.interceptor = {};
        for (const [each, events] of held) for (const one of release(events)) each.send(one);
      });
    },
  };
  return {
    async finish() {
      await spell;
      relay.interceptor = {};
      return spell !== undefined;
    },
  };
}

function repeatEvents({ rig: { relay } }: InjectionContext, resource: string): Injection {
  let hasStruck = false;
  relay.interceptor = {
    onEvent(stream, event) {
      stream.send(event);
      if (stream.resource !== resource) return;
      stream.send(event);
      hasStruck = true;
    },
  };
  return {
    async finish() {
      relay.interceptor = {};
      return hasStruck;
    },
  };
}

function silence({ rig: { relay } }: InjectionContext): Stream[] {
  const streams = [...relay.streams];
  for (const stream of streams) stream.isSilent = true;
  return streams;
}

/** The connections stay open, so only the controller's own deadline ends them. */
function silenceWatches(context: InjectionContext): Injection {
  const streams = silence(context);
  return {
    async finish() {
      // Those that the stage did not need would otherwise disturb the next.
      for (const stream of streams) stream.cut();
      return streams.length > 0;
    },
  };
}

/** The watches break, and etcd has forgotten the versions from which they would resume. */
function compact(context: InjectionContext): Injection {
  const { relay, world } = context.rig;
  const streams = silence(context);
  let hasStruck = false;
  relay.interceptor = {
    onEvent(stream, event) {
      hasStruck ||= event.startsWith('{"type":"ERROR"') && JSON.parse(event).object.code === 410;
      stream.send(event);
    },
  };
  const compacting = context.acted.then(async () => {
    await sleep(spellMs);
    await world.cluster.compact();
    for (const stream of streams) stream.cut();
  });
  return {
    async finish() {
      await compacting;
      relay.interceptor = {};
      return hasStruck;
    },
  };
}

export function injectWatchFault(context: InjectionContext): Injection {
  const { operation, fault } = context.point;
  const resource = operation.replace("watch:", "");
  if (fault === "silent-watch") return silenceWatches(context);
  if (fault === "compaction") return compact(context);
  if (fault === "repeated-events") return repeatEvents(context, resource);
  if (fault in releases) return holdEvents(context, resource, releases[fault]);
  throw new Error(`A watch has no fault named ${fault}.`);
}
