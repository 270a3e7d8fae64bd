import { randomUUID } from "node:crypto";
import { DeleteCertificateCommand, ImportCertificateCommand, RequestCertificateCommand } from "@aws-sdk/client-acm";
import type { AwsClients } from "../../aws/clients.ts";
import { ignoreErrorCodes } from "../../aws/errors.ts";
import { toTagList } from "../../aws/tags.ts";
import type { Writes } from "../diff/step.ts";

export async function importCertificate(
  aws: AwsClients,
  { keyPair, arn, tags }: Writes["ImportCertificate"],
): Promise<string | undefined> {
  const command = new ImportCertificateCommand({
    CertificateArn: arn,
    Certificate: Buffer.from(keyPair.certificate),
    CertificateChain: keyPair.chain === undefined ? undefined : Buffer.from(keyPair.chain),
    PrivateKey: Buffer.from(keyPair.privateKey()),
    Tags: tags && toTagList(tags),
  });
  // A first import takes no idempotency token, so the SDK's retry could make a second certificate.
  return (await (arn ? aws.acm : aws.acmWithoutRetries).send(command)).CertificateArn;
}

export async function requestCertificate(
  { acm }: AwsClients,
  { names, authorityArn, tags }: Writes["RequestCertificate"],
): Promise<string | undefined> {
  const command = new RequestCertificateCommand({
    DomainName: names[0],
    SubjectAlternativeNames: [...names],
    ValidationMethod: "DNS",
    CertificateAuthorityArn: authorityArn,
    IdempotencyToken: randomUUID().replaceAll("-", ""),
    Tags: toTagList(tags),
  });
  return (await acm.send(command)).CertificateArn;
}

export function deleteCertificate({ acm }: AwsClients, CertificateArn: string): Promise<unknown> {
  return ignoreErrorCodes(["ResourceNotFound"], acm.send(new DeleteCertificateCommand({ CertificateArn })));
}
