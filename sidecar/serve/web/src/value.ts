// Audited values, shown so that different values never look alike.

import { type Content, h, replace } from "./dom";
import { type Json, Verbatim, writeJson } from "./json";

const SHOWN_CHARACTERS = 600;
const MARKED_FROM_CHARACTERS = 24;
// Controls, and characters that are invisible or reorder their neighbours. Joiners stay: emoji
// and several scripts need them.
const UNSEEN = /((?![\t\n\u200c\u200d])[\p{Cc}\p{Cf}\u2028\u2029])/u;

export function text(content: string): Content {
  return content.split(UNSEEN).map((piece, index) => {
    if (index % 2 === 0) return piece;
    const code = (piece.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0");
    return h("span", { class: "unseen" }, `U+${code}`);
  });
}

export function special(label: string): HTMLElement {
  return h("span", { class: "value special" }, label);
}

export function spelling(value: Json): string {
  return typeof value === "string" ? value : writeJson(value, " ");
}

function head(whole: string, length: number): string {
  return whole.slice(0, length).replace(/[\ud800-\udbff]$/, "");
}

function withDifferenceMarked(own: string, other: string): Content {
  const [a, b] = [Array.from(own), Array.from(other)];
  let start = 0;
  while (start < a.length && a[start] === b[start]) start++;
  let end = 0;
  while (end < Math.min(a.length, b.length) - start && a.at(-1 - end) === b.at(-1 - end)) end++;
  if (start + end < a.length / 2 || start + end === a.length) return text(own);
  const piece = (from: number, to?: number) => text(a.slice(from, to).join(""));
  return [piece(0, start), h("mark", {}, piece(start, a.length - end)), piece(a.length - end)];
}

function element(value: Json, content: (whole: string) => Content): HTMLElement {
  if (value === null) return special("NULL");
  if (value === "") return special("empty");
  const kind = typeof value === "string" ? "string" : "literal";
  return h("bdi", { class: `value ${kind}` }, content(spelling(value)));
}

/** For one line of a list. A number is never cut. */
export function shortValue(value: Json, length = 40): HTMLElement {
  return element(value, (whole) =>
    whole.length <= length || value instanceof Verbatim
      ? text(whole)
      : [text(head(whole, length)), "…"],
  );
}

/** The whole value. Where a long one differs from `other` in a small part, that is marked. */
export function fullValue(value: Json, other?: Json): HTMLElement {
  const shown = element(value, (whole) => {
    if (whole.length > SHOWN_CHARACTERS) {
      const label = `Show all ${whole.length.toLocaleString("en")} characters`;
      const onclick = () => replace(shown, text(whole));
      return [text(head(whole, SHOWN_CHARACTERS)), "… ", h("button", { onclick }, label)];
    }
    return other && whole.length >= MARKED_FROM_CHARACTERS
      ? withDifferenceMarked(whole, head(spelling(other), 2 * SHOWN_CHARACTERS))
      : text(whole);
  });
  return shown;
}
