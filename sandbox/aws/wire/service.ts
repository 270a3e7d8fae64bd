import type { AwsError } from "./errors.ts";
import type { Fields } from "./shape.ts";

/** Who signed a request. Signatures are not checked. */
export interface Caller {
  readonly accessKeyId: string;
  readonly accountId: string;
  readonly arn: string;
}

export interface Paging<T> {
  readonly token: string | undefined;
  readonly size: number;
  /** Identifies an item, so that a listing keeps its place when earlier items are deleted. */
  readonly key?: (item: T) => string;
}

export interface Page<T> {
  readonly items: T[];
  readonly next: string | undefined;
}

/** What a handler is told besides its input. */
export interface Request {
  readonly caller: Caller;
  /** Cuts one page out of a listing. All paging goes through here, so that faults can reach it. */
  page<T>(items: readonly T[], paging: Paging<T>): Page<T>;
}

type Handler<Method> = Method extends (
  input: infer Input,
  options: never,
  callback: (error: never, output?: infer Output) => void,
) => void
  ? (input: Input, request: Request) => Omit<NonNullable<Output>, "$metadata">
  : never;

/** Handlers by operation name, typed from an SDK's aggregated client: `Handlers<EC2>`. */
export type Handlers<Client> = { [Name in keyof Client & string as Capitalize<Name>]?: Handler<Client[Name]> };

export interface Service {
  /** The name in signatures and IAM actions, such as `elasticloadbalancing`. */
  readonly name: string;
  /** The prefix of its IAM actions, where that is not its name. */
  readonly iamPrefix?: string;
  readonly protocol: "query" | "ec2" | "json-1.0" | "json-1.1" | "rest-json" | "rest-xml";
  /** The API version of a Query service, or the `X-Amz-Target` prefix of a JSON one. */
  readonly version?: string;
  /** The SDK package, for its runtime schemas: `import * as sdk from "@aws-sdk/client-…"`. */
  readonly sdk: Fields;
  /** Replaces the protocol's usual error for a throttled call. */
  readonly throttled?: AwsError;
  /** Replaces the protocol's usual error code for a missing parameter or a bad page token. */
  readonly invalidCode?: string;
  /** Awaited before a call is carried out, for long polling. */
  readonly linger?: (operation: string, input: Fields) => Promise<void> | undefined;
}
