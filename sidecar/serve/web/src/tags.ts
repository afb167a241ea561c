// The fields that count only in an event with tupletrail's marker.

import { type Content, h } from "./dom";
import { isObject, writeJson } from "./json";
import { href } from "./route";
import type { Change } from "./types";
import { shortValue, spelling, text } from "./value";

function isMarked({ tupletrail }: Change): boolean {
  return tupletrail !== undefined && writeJson(tupletrail) === "2";
}

export function isAdmin(change: Change): boolean {
  return change.op === "admin" && isMarked(change);
}

export function isErase(change: Change): boolean {
  return change.op === "erase" && isMarked(change);
}

export function erasuresIn(change: Change): string[] {
  const ids = change.erased_by;
  return isMarked(change) && Array.isArray(ids) ? ids.map(spelling) : [];
}

export function lists(
  change: Change,
  field: "hashed" | "masked_json" | "erased",
  column: string,
): boolean {
  const names = change[field];
  return isMarked(change) && Array.isArray(names) && names.includes(column);
}

/** Each leads to all the events that have it. */
export function tagLinks(change: Change, field: "tags" | "old_tags"): Content {
  const tags = change[field];
  if (!isMarked(change) || tags === undefined || !isObject(tags)) return null;
  return Object.entries(tags).map(([name, value], index) => {
    const label = [text(name), " ", shortValue(value)];
    const target = href("search", { tag: `${name}=${spelling(value)}` });
    return [index > 0 && ", ", value === null ? label : h("a", { href: target }, label)];
  });
}
