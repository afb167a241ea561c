import { h } from "./dom";

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Times are in UTC, so that a shared link reads the same everywhere. */
export function time(iso: string, precision: "second" | "exact" = "second"): HTMLElement {
  const exact = iso.replace("T", " ").replace(/Z$/, "");
  const title = new Date(iso).toLocaleString(undefined, { dateStyle: "full", timeStyle: "long" });
  const shown = precision === "exact" ? exact : exact.replace(/\.\d+/, "");
  return h("time", { datetime: iso, title }, shown);
}

export function isoSecond(milliseconds: number): string {
  return new Date(milliseconds).toISOString().replace(/\.\d+/, "");
}

/** Reads a time as the API does: in UTC unless it has a zone. NaN if it is none. */
export function parseTime(typed: string | undefined): number {
  const iso = (typed ?? "").trim().toUpperCase().replace(" ", "T");
  if (!/^\d{4}-\d\d-\d\d/.test(iso)) return NaN;
  if (!iso.includes("T")) return Date.parse(iso);
  return Date.parse(/T.*[Z+-]/.test(iso) ? iso.replace(/[+-]\d\d$/, "$&:00") : `${iso}Z`);
}

const UNITS = [
  [86_400, "day"],
  [3_600, "hour"],
  [60, "minute"],
] as const;

export function duration(seconds: number): string {
  const fits = UNITS.find(([size]) => seconds >= 2 * size || seconds === size);
  const [size, unit] = fits ?? [1, "second"];
  return plural(Math.round(seconds / size), unit);
}
