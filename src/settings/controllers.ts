export const controllerNames = ["load-balancers", "autoscaler"] as const;
export type ControllerName = (typeof controllerNames)[number];
