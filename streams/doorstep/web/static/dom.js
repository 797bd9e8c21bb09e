// Every string goes into the page through `append`, as a text node, and never as markup.

export const byId = (id) => document.getElementById(id);

/** `element("p.quiet", "text", child)`. Children that are null, false or "" are left out. */
export function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  made.append(...children.flat().filter((child) => child || child === 0));
  return made;
}

export function button(selector, onClick, ...children) {
  return Object.assign(element(selector, ...children), { type: "button", onclick: onClick });
}

/** Redraws only on a change, and leaves the keyboard's focus at the same position. */
export function fill(parent, children) {
  const made = children.filter(Boolean);
  const unchanged = (child, at) => child.isEqualNode(parent.children[at]);
  if (made.length === parent.children.length && made.every(unchanged)) return;
  const focused = [...parent.querySelectorAll("button")].indexOf(document.activeElement);
  parent.replaceChildren(...made);
  parent.querySelectorAll("button")[focused]?.focus();
}

export const spaced = (code) => code.replaceAll("_", " ");
export const capitalized = (text) => text.replace(/(^|\s)\p{Ll}/gu, (first) => first.toUpperCase());
export const count = (value) => value.toLocaleString("en", { maximumFractionDigits: 1 });
export const percent = (share) => `${Number((100 * share).toPrecision(2))}%`;
export const moment = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
