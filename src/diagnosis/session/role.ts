import { DescribePodIdentityAssociationCommand, ListPodIdentityAssociationsCommand } from "@aws-sdk/client-eks";
import { serviceAccounts } from "../../api/resources.ts";
import { ignoreErrorCodes } from "../../aws/errors.ts";
import { firstItem } from "../../aws/paging.ts";
import { controllerNames } from "../../settings/controllers.ts";
import { type Installation, serviceAccountOf } from "./installations.ts";
import type { Session } from "./session.ts";

async function podIdentityRole(
  session: Session,
  namespace: string,
  serviceAccount: string,
): Promise<string | undefined> {
  const clusterName = controllerNames
    .map((name) => session.flagsOf(name).given.get("cluster-name")?.at(-1))
    .find(Boolean);
  if (!clusterName) return undefined;
  const { eks } = (await session.aws()).reads;
  const listed = firstItem(
    (nextToken) =>
      eks.send(new ListPodIdentityAssociationsCommand({ clusterName, namespace, serviceAccount, nextToken })),
    (page) => [page.associations, page.nextToken],
  );
  const associationId = (await ignoreErrorCodes(["ResourceNotFound"], listed))?.associationId;
  if (!associationId) return undefined;
  const { association } = await eks.send(new DescribePodIdentityAssociationCommand({ clusterName, associationId }));
  return association?.targetRoleArn || association?.roleArn;
}

/** The ARN of a controller's IAM role, from IRSA or else EKS Pod Identity, in the order of the SDK's own chain. */
export async function roleOf(session: Session, installation: Installation): Promise<string | undefined> {
  const {
    env,
    ref: { namespace },
  } = installation;
  const name = serviceAccountOf(installation);
  return (
    env.get("AWS_ROLE_ARN") ||
    (await session.kube.get(serviceAccounts, { namespace, name }))?.metadata.annotations?.[
      "eks.amazonaws.com/role-arn"
    ] ||
    podIdentityRole(session, namespace, name)
  );
}
