// Units, glosses, concepts and verdicts, as every page shows them. templates/macros.html makes the same.
"use strict";

const VERDICTS = ["supported", "weak", "unsupported", "too rare to test", "too common to test", "dead"];
const GLOSS_VERDICTS = ["strong", "partial", "poor", "too rare to test", "dead"];
const NAMED = /\{(?:"[^"]*"|[^}])*\}|"[^"]*"|'[^' ]*"[^']*'|' "[^']*'/g; // in a term: a class, or a token in quotes
const COLOURS = 6; // of concepts: see theme.css

/** A card in a notebook has no other pages to link to. */
const pageLink = (href) => (document.body.classList.contains("inline") ? null : href);

function unitLink(layer, unit) {
  const href = pageLink(`unit.html${hash(layer, unit)}`);
  return h("a", { class: "unit", href }, h("bdi", {}, layer), " ", h("b", {}, unit));
}

/** With a `colour`, it is underlined as `passage` underlines it. If `doubted`, it is faint. */
function conceptChip({ concept, kind, doubted }, colour) {
  const href = pageLink(`concept.html${hash(kind, concept)}`);
  const text = h("bdi", {}, concept);
  const looks = doubted ? { class: "chip doubted", title: `${kind}, not supported alone` } : { class: "chip", title: kind };
  return h("a", { ...looks, href, "data-kind": kind }, colour == null ? text : underline(colour, text));
}

const conceptChips = (concepts) => h("span", { class: "chips" }, concepts.map((each) => conceptChip(each)));

const underline = (colour, ...children) => h("mark", { "data-colour": colour % COLOURS }, children);

/** Terms as they are worded, with what they name set off from the words around. */
function termText(string) {
  const named = string.match(NAMED) ?? [];
  return string.split(NAMED).map((words, index) => [words, index < named.length && h("bdi", { class: "named" }, named[index])]);
}

/** One token, with its spaces and line breaks made visible. */
function tokenText(token) {
  const shown = { " ": "␣", "\n": "↵", "\t": "⇥" };
  return h("bdi", { class: "literal" }, token.split(/([ \n\t])/).map((part) => (Object.hasOwn(shown, part) ? quiet(shown[part]) : part)));
}

function verdictBadge(verdict) {
  return verdict ? h("span", { class: "verdict", "data-verdict": verdict }, verdict) : MISSING;
}

/** A figure, beside a bar that is full at a `part` of 1. */
function meter(text, part) {
  const width = 100 * Math.min(Math.max(part ?? 0, 0), 1);
  return h("span", { class: "meter" }, text, h("i", { style: `--width: ${width.toFixed(1)}%` }));
}
