// Builds the page. Every string becomes a text node, so nothing that an agent wrote is ever read as markup.

const UNSEEN = /((?![\n\t])[\p{Cc}\p{Cf}\p{Cs}\p{Co}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}])/u;
const MOST_MARKED = 2000;

const code = (character) => `U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;

/** A text, with each character that is hidden or turns the text around shown by its code. */
function visible(text) {
  const parts = text.split(UNSEEN);
  if (parts.length > MOST_MARKED) return parts.map((part, place) => (place % 2 ? `[${code(part)}]` : part)).join("");
  return parts.map((part, place) => (place % 2 ? h("span.unseen", code(part)) : part));
}

function nodes(children) {
  const present = children.flat(Infinity).filter((child) => child || child === 0);
  return present.flatMap((child) => (child instanceof Node ? child : visible(String(child))));
}

/** An element: `h("a.quiet", { href }, "text")`. */
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  for (const [key, value] of Object.entries(children[0]?.constructor === Object ? children.shift() : {})) {
    if (key.includes("-")) element.setAttribute(key, value);
    else element[key] = value;
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...nodes(children));
  return element;
}

export const outcome = (word) => h(`span.outcome.${word ?? "erased"}`, word ?? "erased");
export const empty = (title, ...words) => h("div.empty", h("h2", title), h("p", words));
export const failure = (error) => h("p.failure", { role: "alert" }, error.message ?? error);
export const labelled = (words, control) => h("label", h("span", words), control);
export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

export function time(text) {
  const date = new Date(text);
  const isToday = date.toDateString() === new Date().toDateString();
  const words = date.toLocaleString([], isToday ? { timeStyle: "medium" } : { dateStyle: "medium", timeStyle: "short" });
  return h("time", { dateTime: text, title: text }, words);
}

export function quote(rule) {
  return rule && h("blockquote", h("bdi", rule.text), h("cite", `${rule.file.split("/").pop()}, line ${rule.line}`));
}

let fading;
/** Says that something was done, to the eye and to a screen reader. */
export function tell(words) {
  const news = fill(document.getElementById("news"), words);
  clearTimeout(fading);
  fading = setTimeout(() => fill(news), 5000);
}

/** Does `work` with `button` held, and puts what it returns, or its failure, in `place`. */
export async function attempt(button, place, work) {
  if (button.ariaDisabled === "true") return;
  button.ariaDisabled = "true";
  fill(place, await work().catch(failure));
  button.ariaDisabled = null;
}

export function form(name, submit, ...children) {
  return h(`form.${name}`, { onsubmit: (event) => (event.preventDefault(), submit(event)) }, children);
}
