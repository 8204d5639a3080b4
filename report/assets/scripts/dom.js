// Making elements, and writing numbers and addresses.
"use strict";

const MISSING = "–";

/** An element. A string among the children becomes a text node, so users' text is never markup. */
function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

const quiet = (...children) => h("span", { class: "quiet" }, children);
const hint = (...children) => h("p", { class: "hint" }, children);
const notice = (...children) => h("p", { class: "notice" }, children);
const panel = (title, ...children) => h("section", { class: "panel" }, h("h2", {}, title), children);

const count = (value) => (value == null ? MISSING : value.toLocaleString("en"));
const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

function number(value) {
  if (value == null || !Number.isFinite(value)) return MISSING;
  const size = Math.abs(value);
  let text = value.toExponential(1);
  if (size >= 1000) text = count(Math.round(value));
  else if (size >= 0.1 || size === 0) text = value.toFixed(2);
  else if (size >= 1e-4) text = value.toPrecision(2);
  return text.replaceAll("-", "−");
}

const signed = (value) => (value > 0 ? "+" : "") + number(value);

function percent(share) {
  if (share == null) return MISSING;
  const near = (share > 0 && share < 0.1) || (share > 0.99 && share < 1);
  return `${(100 * share).toFixed(near ? 1 : 0)}%`;
}

const hash = (...parts) => `#${parts.map(encodeURIComponent).join("/")}`;

/** A function that fills `#view` with what `make` gives, or with its error. The last call wins. */
function viewer(make) {
  let latest = 0;
  return async (...parameters) => {
    const view = document.getElementById("view");
    const call = ++latest;
    view.setAttribute("aria-busy", "true");
    const content = await (async () => make(...parameters))().catch(explain);
    if (call !== latest) return;
    view.replaceChildren(...h("div", {}, content).childNodes);
    view.removeAttribute("aria-busy");
  };
}

/** A mistake of the reader's, or a missing file. Any other error is a fault, and is logged too. */
class Refusal extends Error {}

function explain(error) {
  if (!(error instanceof Refusal)) console.error(error);
  return h("p", { class: "notice", role: "alert" }, error.message);
}

/** Call `show` with the parts of the address after its "#": now, and whenever they change. */
function onHash(show) {
  const decode = (part) => new URLSearchParams(`p=${part.replace(/[+&]/g, encodeURIComponent)}`).get("p");
  const call = () => show(location.hash.slice(1).split("/").map(decode));
  addEventListener("hashchange", call);
  call();
}

/** Call `act` when a key is pressed outside the fields of a form. */
function onKey(key, act) {
  addEventListener("keydown", (event) => {
    const typing = event.target.closest("input, select, textarea");
    if (event.key !== key || typing || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    act();
  });
}

function setTitle(title) {
  document.title = `${title} · ${document.querySelector(".brand bdi").textContent}`;
}
