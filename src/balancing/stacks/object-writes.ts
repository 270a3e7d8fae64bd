// Sends the writes that sources ask for.

import { describeRef } from "../../api/ref.ts";
import type { KubeObject } from "../../api/wire.ts";
import { groupBy } from "../../common/collections.ts";
import { mapLimited } from "../../common/concurrency.ts";
import { retryOnConflict, unlessNotFound } from "../../kube/errors.ts";
import type { LeaderContext } from "../../runtime/controller.ts";
import type { ObjectPatch, ObjectWrite } from "../model/status.ts";
import type { ReportedFailure } from "./decide/outcome.ts";

const writesAtOnce = 8;

/** Undefined when there was nothing to write after all. */
function send({ kube }: LeaderContext, write: ObjectWrite): Promise<KubeObject | undefined> {
  const { resource, object, subresource } = write;
  const patchIf = (precondition: object, patch: ObjectPatch): Promise<KubeObject | undefined> => {
    const body = { ...patch, metadata: { ...patch.metadata, ...precondition } };
    return unlessNotFound(kube.patch(resource, object, body, { subresource }));
  };
  if (!write.rebase) return patchIf({ uid: object.uid }, write.patch);
  return retryOnConflict(async () => {
    const current = await kube.get(resource, object);
    const patch = current && current.metadata.uid === object.uid ? write.rebase?.(current) : undefined;
    return patch && patchIf({ resourceVersion: current?.metadata.resourceVersion }, patch);
  });
}

export async function writeObject(leader: LeaderContext, write: ObjectWrite): Promise<void> {
  const { object, event } = write;
  if (!(await send(leader, write)) || !event) return;
  if ("note" in event) leader.reporter.note(object, event.note, event.message);
  else leader.reporter.warn(object, event.warning, event.message);
}

/** One that fails is reported on its object alone, and stops no other. */
export async function writeObjects(leader: LeaderContext, writes: readonly ObjectWrite[]): Promise<ReportedFailure[]> {
  const failures: ReportedFailure[] = [];
  // Two writes to one object would conflict with each other.
  async function inTurn(ofOneObject: readonly ObjectWrite[]): Promise<void> {
    for (const write of ofOneObject) {
      await writeObject(leader, write).catch((error: unknown) =>
        failures.push({ error, owners: [write.object], code: write.failsAs }),
      );
    }
  }
  await mapLimited(groupBy(writes, ({ object }) => describeRef(object)).values(), inTurn, writesAtOnce);
  return failures;
}
