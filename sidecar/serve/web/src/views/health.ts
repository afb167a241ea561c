import { type Content, h, replace } from "../dom";
import { duration, isoSecond, plural, time } from "../format";
import type { Part } from "../types";
import { text } from "../value";
import type { Context, View } from "../view";
import { badge, failure, later, note, panel, row, table } from "../widgets";

const REFRESH_MILLISECONDS = 5000;

function partRow({ kind, name, state, healthy, age_seconds, detail, hint }: Part): HTMLElement {
  return row(
    [h("strong", {}, kind), " ", name && text(name)],
    badge(state, healthy ? "good" : "bad"),
    age_seconds && duration(Number(age_seconds)),
    [text(detail), hint && h("small", {}, text(hint))],
  );
}

async function report({ api }: Context): Promise<Content> {
  const { healthy, parts } = await api.pipeline();
  const troubled = parts.filter((part) => !part.healthy).length;
  const verdict = healthy
    ? "Every part is healthy."
    : `${plural(troubled, "part")} ${troubled === 1 ? "needs" : "need"} attention.`;
  const checked = [" Checked at ", time(isoSecond(Date.now())), " UTC."];
  return [
    note(healthy ? "good" : "bad", h("strong", {}, verdict), checked),
    panel(table("", ["Part", "State", "Age", "Detail"], h("tbody", {}, parts.map(partRow)))),
  ];
}

/** Holds off while the tab is hidden, or someone is selecting text or moving through the rows. */
function keepFresh(place: HTMLElement, context: Context): void {
  const refresh = async () => {
    if (context.api.signal.aborted) return;
    const inUse = place.contains(document.activeElement) || getSelection()?.type === "Range";
    if (!document.hidden && !inUse) replace(place, await report(context).catch(failure));
    keepFresh(place, context);
  };
  setTimeout(() => void refresh(), REFRESH_MILLISECONDS);
}

export const health: View = (context) => {
  const place = later(() => report(context));
  keepFresh(place, context);
  return [
    h("h1", {}, "Health"),
    h("p", { class: "lead" }, "Each stage between the audited database and this page."),
    place,
  ];
};
