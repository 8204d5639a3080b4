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

const THRESHOLDS = [0.4, 0.6, 0.7]; // of the verdicts

/** An AUC or r. It never rounds up to a threshold that it missed. */
const score = (value) => number(value == null ? null : Math.min(value, ...THRESHOLDS.filter((each) => value < each).map((each) => each - 0.01)));

const signed = (value) => (value > 0 ? "+" : "") + number(value);

function percent(value) {
  if (value == null) return MISSING;
  const near = (value > 0 && value < 0.1) || (value > 0.99 && value < 1);
  return `${(100 * value).toFixed(near ? 1 : 0)}%`;
}

/** A percentage that may be very small. */
const share = (value) => (value > 0 && value < 0.001 ? `${number(100 * value)}%` : percent(value));

const hash = (...parts) => `#${parts.map(encodeURIComponent).join("/")}`;

const sum = (values) => values.reduce((a, b) => a + b, 0);

/** The small print under a text. */
const notesOf = (notes) => h("p", { class: "notes" }, notes.filter(Boolean).map((note) => h("span", {}, note)));
