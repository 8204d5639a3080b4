// Finding concepts, and the tokens of glosses. A morpheme goes by its text with "#" before it.
"use strict";

const [EXACT, PARTLY] = [0, 1];
const PART = /(starting with|ending in|containing) ["']/;

const searchTerm = (typed = "") => typed.normalize().trim().replace(/\s+/g, " ").toLowerCase().replace(/^\[#\]/, "#");

/** The best match among some strings, each with its `folded` text and its `kind`. Infinity if none. */
function matchOf(strings, wanted) {
  let best = Infinity;
  for (const { folded, kind } of strings) {
    const shown = kind === "morpheme" ? `#${folded}` : folded;
    if (folded === wanted || shown === wanted) return EXACT;
    if (shown.includes(wanted)) best = PARTLY;
  }
  return best;
}

const ofKind = (concepts, kind) => (kind ? concepts.filter((each) => each.kind === kind) : concepts);

/** The items that have a finite `rank`, lowest first. */
function ranked(items, rank) {
  const ranks = new Map(items.map((item) => [item, rank(item)]).filter(([, value]) => value < Infinity));
  return sortedBy([...ranks.keys()], (item) => ranks.get(item));
}

/** What a term names. One such as "a number" names itself. */
function tokensOf(term) {
  const kind = PART.test(term) ? "morpheme" : "token";
  const named = term.match(NAMED)?.flatMap((each) => (each[0] === "{" ? each.slice(1, -1).split(", ") : each));
  return (named ?? [term]).map((each) => ({ kind, folded: each.replace(/^(["'])(.+)\1$/, "$2").trim().toLowerCase() }));
}

/** A function that gives the term of a glossed unit that matches best, and of equal ones the first. */
async function termFinder(wanted) {
  const terms = await load("terms");
  terms.tokens ??= terms.strings.map(tokensOf);
  const matches = terms.tokens.map((tokens) => matchOf(tokens, wanted));
  return (id) => {
    let best = null;
    terms.own[id].forEach((term, index) => {
      if (matches[term] < (best?.match ?? Infinity)) best = { match: matches[term], index, string: terms.strings[term] };
    });
    return best;
  };
}
