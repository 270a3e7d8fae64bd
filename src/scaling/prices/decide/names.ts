// The names in a price file. AWS adds types all the time, so only their form is known. Each check gives the mistake.
import { nearestWord, quote } from "../../../common/text.ts";

const family = /^[a-z][a-z-]*\d[a-z0-9-]*$/;
const size = /^(nano|micro|small|medium|large|([1-9]\d*)?xlarge|metal(-\d+xl)?)$/;

function likelySize(typed: string): string | undefined {
  const [, count = "", word = ""] = /^(\d*)(.*)$/s.exec(typed) ?? [];
  if (word === "xl") return `${count}xlarge`;
  return nearestWord(
    typed,
    count ? [`${count}xlarge`] : ["nano", "micro", "small", "medium", "large", "xlarge", "metal"],
  );
}

function likelyType(typed: string): string | undefined {
  const text = typed.trim().toLowerCase().slice(0, 100);
  const parts = /^(.+)[.,_ ]([^.,_ ]+)$/.exec(text) ?? /^([a-z]+\d[a-z]*?)-?(\d*x?large|medium|small)$/.exec(text);
  const [, first = "", second = ""] = parts ?? [];
  const meant = size.test(second) ? second : likelySize(second);
  return family.test(first) && meant && size.test(meant) ? `${first}.${meant}` : undefined;
}

export function checkTypeName(name: string): string | undefined {
  const [first = "", second = "", ...more] = name.split(".");
  if (family.test(first) && size.test(second) && more.length === 0) return undefined;
  if (/:[\d$]/.test(name)) return `${quote(name)} is one word. Put a space after the colon.`;
  const meant = likelyType(name);
  return `${quote(name)} is not an instance type. ${meant ? `Write ${meant}.` : "Write it as in m5.large."}`;
}

export function checkFamily(name: string): string | undefined {
  if (family.test(name)) return undefined;
  const meant = name.toLowerCase().split(/[.*]/)[0] ?? "";
  return `${quote(name)} is not an instance family. ${family.test(meant) ? `Write ${meant}.` : "Write it as in m6a."}`;
}

export function checkZone(name: string): string | undefined {
  if (/^[a-z]+(-[a-z0-9]+)+-\d+[a-z]$/.test(name) || /^[a-z]+(-[a-z0-9]+)+-wlz-\d+$/.test(name)) return undefined;
  return `${quote(name)} is not the name of a zone. Write it as in us-east-1a.`;
}
