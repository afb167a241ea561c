// The frame around the views, and the choice of view.

import { Api, token } from "./api";
import { append, type Content, h, replace } from "./dom";
import { shortcuts } from "./keyboard";
import { currentRoute, href, reload } from "./route";
import { themeButton } from "./theme";
import type { Caller } from "./types";
import { text } from "./value";
import type { View } from "./view";
import { checks } from "./views/checks";
import { health } from "./views/health";
import { rowHistory } from "./views/row";
import { search } from "./views/search";
import { signIn } from "./views/sign-in";
import { tables } from "./views/tables";
import { transaction } from "./views/transaction";
import { failure } from "./widgets";

const VIEWS = new Map<string, View>(
  Object.entries({ search, row: rowHistory, transaction, tables, checks, health }),
);
const TABS = { search: "Search", tables: "Tables", checks: "Checks", health: "Health" };

const nav = h("nav", { "aria-label": "Views" });
const account = h("div", { class: "account" });
const main = h("main", { tabindex: -1 });
let caller: Caller | undefined;
let requests = new AbortController();

const unknownView: View = () => [
  h("h1", {}, "There is no such view"),
  h("p", { class: "lead" }, h("a", { href: href("search") }, "Go to the search")),
];

function showFrame(view: string): void {
  // The API refuses these to a caller who is limited to some rows or some tables.
  const refused = caller?.tags ? ["checks", "health"] : caller?.tables ? ["health"] : [];
  const tabs = Object.entries(TABS).filter(([name]) => !refused.includes(name));
  const links = tabs.map(([name, label]) =>
    h("a", { href: href(name), "aria-current": name === view && "page" }, label),
  );
  const leave = h("button", { class: "quiet", onclick: () => signOut() }, "Sign out");
  replace(nav, caller && links);
  replace(
    account,
    caller && h("span", { class: "muted" }, text(caller.name)),
    token.get() && leave,
  );
}

/** Focus stays in the field that was being used, if the new content has it too. */
function show(view: string, content: Content): void {
  const used = document.activeElement?.getAttribute("name");
  showFrame(view);
  replace(main, content);
  main.ariaBusy = null;
  const fields = [...main.querySelectorAll<HTMLElement>("[name]")];
  const kept = fields.find((field) => [used, "token"].includes(field.getAttribute("name")));
  (kept ?? main).focus({ preventScroll: true });
  scrollTo(0, 0);
  document.title = [main.querySelector("h1")?.textContent, "tupletrail"]
    .filter(Boolean)
    .join(" · ");
}

function signOut(refusal?: string): void {
  requests.abort();
  token.set(null);
  caller = undefined;
  show("", signIn(refusal));
}

async function render(): Promise<void> {
  if (!token.get()) {
    signOut();
    return;
  }
  requests.abort();
  requests = new AbortController();
  const api = new Api(requests.signal, (error) => signOut(error.message));
  const { view, parameters } = currentRoute();
  try {
    main.ariaBusy = "true";
    caller ??= await api.whoami();
    show(view, (VIEWS.get(view) ?? unknownView)({ api, caller, parameters }));
  } catch (error) {
    if (!api.signal.aborted) show(view, failure(error, reload));
  }
}

const brand = h(
  "a",
  { href: href("search"), class: "brand" },
  h("img", { src: "icon.svg", alt: "" }),
  "tupletrail",
);
addEventListener("hashchange", () => void render());
append(
  document.body,
  h("header", { class: "top" }, brand, nav, account, themeButton()),
  main,
  shortcuts(),
);
void render();
