import { refuse } from "./errors.ts";
import { decodeScalar } from "./query.ts";
import { type Fields, isFields, type Shape } from "./shape.ts";

interface Element {
  readonly name: string;
  text: string;
  readonly children: Element[];
}

const entities: Readonly<Record<string, string>> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };

/** SDKs write elements and text, and nothing else of XML. */
function parse(body: string): Element | undefined {
  const open: Element[] = [{ name: "", text: "", children: [] }];
  for (const [, closing, name, empty, text = ""] of body.matchAll(/<\?.*?\?>|<(\/?)(\w+)[^>]*?(\/?)>|([^<]+)/g)) {
    const parent = open.at(-1) ?? refuse("MalformedInput", "The XML is not well-formed");
    if (!name) parent.text += text.replace(/&(\w+);/g, (whole, entity: string) => entities[entity] ?? whole);
    else if (closing) open.pop();
    else {
      const element = { name, text: "", children: [] };
      parent.children.push(element);
      if (!empty) open.push(element);
    }
  }
  return open[0]?.children[0];
}

function decode(shape: Shape, { text, children }: Element): unknown {
  if (shape.kind === "list") return children.map((child) => decode(shape.element, child));
  if (shape.kind !== "struct") return decodeScalar(shape, text);
  return Object.fromEntries(
    [...shape.members].flatMap(([name, member]) => {
      const child = children.find((one) => one.name === (member.traits.xmlName ?? name));
      return child ? [[name, decode(member, child)]] : [];
    }),
  );
}

export function decodeXml(shape: Shape, body: string): Fields {
  const root = parse(body);
  const fields = root && decode(shape, root);
  return isFields(fields) ? fields : {};
}
