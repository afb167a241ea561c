import type { Api } from "../api";
import { details, opBadge, summary } from "../change";
import { activityChart } from "../chart";
import { type Content, h } from "../dom";
import { erasuresOf } from "../erasures";
import { time } from "../format";
import { rowLink, tableLink, transactionLink, whoLink } from "../links";
import { sealOf } from "../proof";
import { href, type Parameters } from "../route";
import type { Change } from "../types";
import type { Context, View } from "../view";
import { action, empty, later, paged, panel, table } from "../widgets";
import { filterForm, filtersIn } from "./filters";

const HEADINGS = ["Time (UTC)", "Operation", "Row", "Change", "Who", "Transaction"];

function result(context: Context, change: Change): HTMLElement {
  let opened: HTMLElement | undefined;
  const onclick = () => {
    opened?.remove();
    opened = opened
      ? undefined
      : h(
          "tr",
          { class: "opened" },
          h(
            "td",
            { colspan: HEADINGS.length },
            details(change),
            erasuresOf(context, change),
            sealOf(context, change),
          ),
        );
    if (opened) body.append(opened);
    toggle.ariaExpanded = String(Boolean(opened));
  };
  const toggle = h(
    "button",
    { class: "toggle", "aria-expanded": "false", onclick },
    time(change.at),
  );
  const cells = [
    toggle,
    opBadge(change),
    [tableLink(change), " ", rowLink(change)],
    summary(change),
    whoLink(change),
    transactionLink(change),
  ].map((cell) => h("td", {}, cell));
  const body = h("tbody", { "data-item": true, tabindex: -1 }, h("tr", {}, cells));
  return body;
}

function exportButtons(api: Api, filters: Parameters): Content {
  const report = h("div");
  const button = (label: string, format: string) =>
    action(label, report, async () => {
      const url = URL.createObjectURL(await api.export({ ...filters, format }));
      h("a", { href: url, download: `tupletrail-events.${format}` }).click();
      setTimeout(() => URL.revokeObjectURL(url), 60_000);
    });
  const buttons = [button("Export CSV", "csv"), button("Export JSON Lines", "jsonl")];
  return [h("div", { class: "heading" }, h("h2", {}, "Newest first"), buttons), report];
}

function nothingFound(filters: Parameters): HTMLElement {
  if (Object.keys(filters).length > 0) {
    const clear = h("a", { href: href("search") }, "clear the filters");
    return empty("No events match", "Check the spelling, widen the time, or ", clear, ".");
  }
  const enable = h("code", {}, "SELECT audit.enable('your_table');");
  return empty("No events yet", "Changes appear here once a table is audited: ", enable);
}

async function results(context: Context, filters: Parameters): Promise<Content> {
  const { api } = context;
  const load = (cursor?: string) => api.changes("events", { ...filters, cursor });
  const first = await load();
  const [newest] = first.items;
  if (!newest) return nothingFound(filters);
  const list = table("results", HEADINGS);
  const more = paged(list, first, load, (change) => result(context, change));
  const chart = later(() => activityChart(api, filters, newest), "panel chart");
  return [chart, exportButtons(api, filters), panel(list), more];
}

export const search: View = (context) => {
  const filters = filtersIn(context.parameters);
  return [
    h("h1", { class: "unshown" }, "Search"),
    filterForm(context, filters),
    later(() => results(context, filters)),
  ];
};
