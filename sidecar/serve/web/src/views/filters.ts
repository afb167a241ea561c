// The search form. Its fields are named as the API's filters are.

import { append, type Content, h } from "../dom";
import { isoSecond, parseTime } from "../format";
import { qualifiedName } from "../links";
import { go, href, type Parameters } from "../route";
import type { Context } from "../view";

const OPS = ["insert", "update", "delete", "truncate", "snapshot", "schema", "admin", "erase"];
const RARER = {
  key: "Key",
  column: "Column",
  login: "Login",
  txid: "Transaction",
  source: "Source",
};
const NAMES = ["q", "table", "op", "actor", "tag", "from", "to", ...Object.keys(RARER)];

export function filtersIn(parameters: Parameters): Parameters {
  return Object.fromEntries(NAMES.filter((n) => parameters[n]).map((n) => [n, parameters[n]]));
}

function field(label: string, control: HTMLElement): HTMLElement {
  return h("label", {}, h("span", {}, label), control);
}

function input(name: string, value: string | undefined, more: Parameters = {}): HTMLElement {
  return h("input", { name, value, autocomplete: "off", spellcheck: "false", ...more });
}

function timeInput(name: string, value: string | undefined): HTMLElement {
  const instant = parseTime(value);
  const shown = Number.isNaN(instant) ? value : isoSecond(instant).replace("T", " ").slice(0, -1);
  return input(name, shown, { placeholder: "YYYY-MM-DD hh:mm" });
}

function opSelect(chosen = ""): HTMLElement {
  const options = [...new Set(["", ...OPS, chosen])].map((op) =>
    h("option", { value: op, selected: op === chosen }, op || "any"),
  );
  return h("select", { name: "op" }, options);
}

function tableSuggestions({ api }: Context): HTMLElement {
  const list = h("datalist", { id: "table-names" });
  const option = (value: string) => h("option", { value });
  api.tables().then(
    (tables) => append(list, [...new Set(tables.map(qualifiedName))].map(option)),
    () => undefined, // The search reports the same failure.
  );
  return list;
}

/** A field that was not edited keeps the URL's value, which may be more exact than it shows. */
function typedFilters(form: HTMLFormElement, former: Parameters): Parameters {
  const controls = form.querySelectorAll<HTMLInputElement | HTMLSelectElement>("[name]");
  const entries = [...controls].map(({ name, value, attributes }) => {
    const edited = value !== attributes.getNamedItem("value")?.value;
    return [name, edited ? value.trim() : former[name]] as const;
  });
  return Object.fromEntries(entries);
}

export function filterForm(context: Context, filters: Parameters): Content {
  const rarer = Object.entries(RARER);
  const onsubmit = (event: Event) => {
    event.preventDefault();
    go(href("search", typedFilters(form, filters)));
  };
  const words = {
    type: "search",
    "aria-label": "Words",
    placeholder: "Search for words or values",
  };
  const form = h(
    "form",
    { class: "filters", role: "search", onsubmit },
    h(
      "div",
      { class: "words" },
      input("q", filters.q, words),
      h("button", { class: "primary" }, "Search"),
      Object.keys(filters).length > 0 && h("a", { href: href("search") }, "Clear"),
    ),
    h(
      "div",
      { class: "fields" },
      field("Table", input("table", filters.table, { list: "table-names" })),
      field("Operation", opSelect(filters.op)),
      field("Actor", input("actor", filters.actor)),
      field("Tag", input("tag", filters.tag, { placeholder: "name=value" })),
      field("From (UTC)", timeInput("from", filters.from)),
      field("Before (UTC)", timeInput("to", filters.to)),
    ),
    h(
      "details",
      { open: rarer.some(([name]) => filters[name]) },
      h("summary", {}, "More filters"),
      h(
        "div",
        { class: "fields" },
        rarer.map(([name, label]) => field(label, input(name, filters[name]))),
      ),
    ),
    tableSuggestions(context),
  );
  return form;
}
