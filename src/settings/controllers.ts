export const halfNames = ["load-balancers", "autoscaler"] as const;
export type HalfName = (typeof halfNames)[number];
