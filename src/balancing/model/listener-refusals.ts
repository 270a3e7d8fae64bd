/** What AWS has refused of one port. The rest of the stack is applied without it. */
export type ListenerRefusal = { readonly port: number } & (
  | { readonly of: "certificate"; readonly arn: string }
  /** `listener`: its creation. `inbound`: its rules in the security group. */
  | { readonly of: "listener" | "settings" | "inbound" }
);

export const isRefused = (
  refusals: readonly ListenerRefusal[] | undefined,
  port: number | undefined,
  part: ListenerRefusal["of"],
  arn?: string,
): boolean =>
  refusals?.some((one) => one.port === port && one.of === part && (one.of !== "certificate" || one.arn === arn)) ??
  false;
