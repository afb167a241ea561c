// A view and all that it shows are named by the URL's fragment: #/row?table=…&key=…

export type Parameters = Record<string, string | undefined>;

export interface Route {
  view: string;
  parameters: Parameters;
}

export function queryString(parameters: Parameters): string {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) if (value) query.set(name, value);
  const text = query.toString();
  return text && `?${text}`;
}

export function href(view: string, parameters: Parameters = {}): string {
  return `#/${view}${queryString(parameters)}`;
}

export function currentRoute(): Route {
  const [, view, query] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  return { view: view || "search", parameters: Object.fromEntries(new URLSearchParams(query)) };
}

export function reload(): void {
  dispatchEvent(new HashChangeEvent("hashchange"));
}

export function go(target: string): void {
  if (target === location.hash) reload();
  else location.hash = target;
}
