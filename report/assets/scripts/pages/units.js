// The table of all units.
"use strict";

const SCORES = [
  COLUMNS.r,
  COLUMNS.auc,
  numberColumn("Token table", (row) => row.table_r, { minor: true, help: "r for a table of tokens' means" }),
  numberColumn("Density", (row) => row.density, { format: share, minor: true, help: "The share of tokens above 0" }),
  numberColumn("Precision", (row) => row.average_precision, { minor: true, help: "Average precision of the concepts" }),
  numberColumn("Texts", (row) => row.support, { format: count, minor: true, help: "Held-out texts with a concept" }),
  numberColumn("DoA", (row) => row.doa, { minor: true, help: "Degree of alignment of the first concept" }),
  numberColumn("Selectivity", (row) => row.inclusion, { minor: true, help: "For texts that include a concept" }),
  numberColumn("Highest", (row) => row.max_activation, { minor: true, help: "Highest activation on a text" }),
];

function passes(unit, { layer, fit, verdict, least }, score) {
  if ((layer && unit.layer !== layer) || (fit && unit.fit !== fit) || (verdict && unit.verdict !== verdict)) return false;
  return !least || (score.key(unit) ?? NaN) >= Number(least);
}

/** Whole matches come first. Among those, supported concepts and first terms lead. */
function found(units, wanted, kind, findTerm) {
  return ranked(units, (unit) => {
    const term = unit.glossId != null && findTerm?.(unit.glossId);
    const concepts = ofKind(unit.label, kind).map((concept) => 100 * matchOf([concept], wanted) + (concept.doubted ? 2 : 0));
    return Math.min(...concepts, term ? 100 * term.match + term.index : Infinity);
  });
}

/** The gloss, and the term that a search found, if that is not among those shown. */
function glossColumn(findTerm) {
  const cell = (row) => {
    const term = row.glossId != null && findTerm?.(row.glossId);
    const hidden = term && !row.gloss?.includes(term.string);
    return [glossText(row), hidden && h("span", { class: "gloss found" }, `term ${term.index + 1}: `, termText(term.string))];
  };
  return { ...COLUMNS.gloss, cell };
}

viewer(async () => {
  const { run, units: all } = await loadIndex();
  const known = (column) => all.some((unit) => column.key(unit) != null);
  const [scores, glossed] = [SCORES.filter(known), sizeOf(run.glossed) > 0];
  const concepts = [COLUMNS.concepts, COLUMNS.verdict, COLUMNS.auc].filter(known);
  const leading = scores.find(({ minor }) => !minor);
  const units = leading ? sortedBy(all, leading.key, true) : all;
  const options = scores.map(({ title }, index) => h("option", { value: index ? title : "" }, title));
  document.querySelector("[name=score]").append(...options);

  return filtered(async ({ q, kind, sort, ...filters }, onsort) => {
    const score = scores.find(({ title }) => title === filters.score) ?? scores[0];
    const wanted = searchTerm(q);
    const findTerm = glossed && wanted && !kind ? await termFinder(wanted) : null;
    let rows = units.filter((unit) => passes(unit, filters, score));
    if (wanted || kind) rows = found(rows, wanted, kind, findTerm);
    // Beside both a gloss and concepts, there is room only for the scores that were asked for.
    const asked = (column) => column === score || column.title === sort?.replace(/^-/, "");
    const others = scores.filter((column) => column.minor && (!glossed || concepts.length < 2 || asked(column)));
    const gloss = glossed ? [glossColumn(findTerm), ...[COLUMNS.fit, COLUMNS.r].filter(known)] : [];
    const columns = [COLUMNS.unit, ...gloss, ...concepts, ...others];
    const order = `best match first${leading ? `, then by ${leading.title}` : ""}`;
    sort ??= wanted ? "" : leading ? `-${leading.title}` : "Unit";
    return dataTable({ rows, columns, sort, order, onsort, noun: "unit" });
  });
})();
