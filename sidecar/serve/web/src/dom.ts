// The only way in which the page makes elements. A string is always a text node, never markup.

export type Content = Node | string | false | null | undefined | Content[];
type Attributes = Record<string, string | number | boolean | undefined | ((event: Event) => void)>;

function nodes(content: Content): (Node | string)[] {
  if (Array.isArray(content)) return content.flatMap(nodes);
  return content ? [content] : [];
}

export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...content: Content[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.replace(/^on/, ""), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  append(element, content);
  return element;
}

export function append(parent: Element, ...content: Content[]): void {
  for (const node of nodes(content)) parent.append(node);
}

export function replace(parent: Element, ...content: Content[]): void {
  parent.replaceChildren();
  append(parent, content);
}
