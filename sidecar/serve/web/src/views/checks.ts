import { type Content, h } from "../dom";
import { time } from "../format";
import { rowLink, tableLink, transactionLink, whoLink } from "../links";
import { href } from "../route";
import type { Check, Violation } from "../types";
import { fullValue, text } from "../value";
import type { Context, View } from "../view";
import { badge, empty, later, paged, panel, row, table, type Tone } from "../widgets";

const TONES: Record<string, Tone> = { passed: "good", failed: "bad", error: "warn" };

function checkLink(check: string): HTMLElement {
  return h("a", { href: href("checks", { check }) }, text(check));
}

function checkRow(check: Check): HTMLElement {
  const ran = check.last_run?.finished_at;
  // The message of a failure often begins by repeating the rule.
  const news = check.message?.replace(check.description, "").replace(/^; /, "");
  return row(
    checkLink(check.name),
    badge(check.status, TONES[check.status] ?? "plain"),
    [text(check.description), news && h("small", {}, text(news))],
    text(check.tables.join(", ")),
    check.scheduled ? (ran ? time(ran) : "Not yet") : "On each change",
    Number(check.violations).toLocaleString("en"),
  );
}

function violationRow({ check, found_at, message, detail, event }: Violation): HTMLElement {
  return row(
    time(found_at),
    checkLink(check),
    [text(message), detail && h("small", {}, fullValue(detail))],
    event && [tableLink(event), " ", rowLink(event)],
    event && whoLink(event),
    event && transactionLink(event),
  );
}

async function violations({ api, parameters: { check } }: Context): Promise<Content> {
  const load = (cursor?: string) => api.violations({ check, cursor });
  const first = await load();
  if (first.items.length === 0) return empty("No violations", "Nothing has failed a check.");
  const body = h("tbody");
  const more = paged(body, first, load, violationRow);
  const headings = ["Found (UTC)", "Check", "What is wrong", "Row", "Who", "Transaction"];
  return [panel(table("violations", headings, body)), more];
}

function noChecks({ caller, parameters }: Context): HTMLElement {
  if (parameters.check) return empty("No such check", "It was removed, or you may not read it.");
  if (caller.reads === "outbox") {
    return empty("No checks", "The collector runs them, and this server has no store to read.");
  }
  const section = h("code", {}, "checks");
  return empty("No checks", "Add some under ", section, " in the collector's configuration.");
}

async function overview(context: Context): Promise<Content> {
  const only = context.parameters.check;
  const found = (await context.api.checks()).filter(({ name }) => !only || name === only);
  if (found.length === 0) return noChecks(context);
  const headings = ["Check", "Result", "Rule", "Tables", "Last run (UTC)", "Violations"];
  return [
    panel(table("checks", headings, h("tbody", {}, found.map(checkRow)))),
    h("div", { class: "heading" }, h("h2", {}, "Violations, newest first")),
    later(() => violations(context)),
  ];
}

export const checks: View = (context) => {
  const { check } = context.parameters;
  const all = h("a", { href: href("checks") }, "All checks");
  return [
    h("h1", {}, check ? ["Check ", text(check)] : "Checks"),
    h("p", { class: "lead" }, check ? all : "Rules that the data must keep, and who broke them."),
    later(() => overview(context)),
  ];
};
