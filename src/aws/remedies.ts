export function allowActions(actions: readonly string[]): string {
  return `Add this statement to the IAM policy of Ballast's role: ${JSON.stringify({ Effect: "Allow", Action: actions, Resource: "*" })}.`;
}
