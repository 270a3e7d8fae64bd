import { login, oidcLogin } from "../../../support/gateway-configurations.ts";
import { configuredBy, route, rule } from "../../../support/gateways.ts";
import { editRemedy, found, https, ineffectiveRemedy, invalidRemedy, office } from "./configuration-cases.ts";

const fromOffice = (rest = {}) => ({ field: "source-ip", sourceIPConfig: { values: [office] }, ...rest });

editRemedy(
  "ReferenceNotFound",
  "create a rule's configuration",
  { routes: [route("front", [rule("/", { filters: [configuredBy("rule")] })])] },
  /shop\/rule does not exist.* Create it/,
  { ofRule: {} },
  '"forward"',
);
editRemedy(
  "ReferenceNotFound",
  "name a Secret that exists",
  { ...https, ofRule: { actions: [oidcLogin("missing")] } },
  /must hold clientID and clientSecret/,
  { ofRule: { actions: [oidcLogin("idp")] } },
  "authenticate-oidc",
);
invalidRemedy(
  "add an action's settings",
  { ofRule: { actions: [{ type: "forward" }] } },
  /forward needs (\w+)\. Add it/,
  (field) => ({ ofRule: { actions: [{ type: "forward", [field]: {} }] } }),
);
invalidRemedy("add an action's type", { ofRule: { actions: [{ forwardConfig: {} }] } }, /has no type. Add it/, {
  ofRule: { actions: [{ type: "forward", forwardConfig: {} }] },
});
invalidRemedy(
  "keep one login",
  { ...https, ofRule: { actions: [login, login] } },
  /Keep at most one that authenticates/,
  { ofRule: { actions: [login] } },
  "authenticate-cognito",
);
invalidRemedy(
  "join two conditions",
  { ofRule: { conditions: [fromOffice(), fromOffice()] } },
  /Put their values into one/,
  { ofRule: { conditions: [fromOffice()] } },
  office,
);
ineffectiveRemedy(
  "count matches from 0",
  { ofRule: { conditions: [fromOffice({ matchIndexes: [1] })] } },
  /Count the rule's matches from 0/,
  { ofRule: { conditions: [fromOffice({ matchIndexes: [0] })] } },
  office,
);
const onHttps = {
  ...https,
  listeners: ["HTTP:80", "HTTPS:443"],
  routes: [
    route("front", [rule("/", { filters: [configuredBy("rule")] })], {
      parentRefs: [{ name: "edge", sectionName: "https" }],
    }),
  ],
};
invalidRemedy(
  "attach a route with a login to HTTPS",
  { ofRule: { actions: [login] } },
  /answers 500.*Attach the route to HTTPS listeners only, with sectionName/,
  onHttps,
  "authenticate-cognito",
);
editRemedy(
  "AuthenticationSkipped",
  "take a route with a login off HTTP",
  { ofRule: { actions: [login] }, ...found({}) },
  /Attach the route to HTTPS listeners only/,
  onHttps,
  /"rules":\[\].*authenticate-cognito/,
);
