// The table of all units.
"use strict";

const SCORES = [
  COLUMNS.auc,
  numberColumn("Precision", (row) => row.average_precision, { minor: true, help: "Average precision" }),
  numberColumn("Texts", (row) => row.support, { format: count, minor: true, help: "Held-out texts with a concept" }),
  numberColumn("DoA", (row) => row.doa, { minor: true, help: "Degree of alignment of the first concept" }),
  numberColumn("Selectivity", (row) => row.inclusion, { minor: true, help: "For texts that include a concept" }),
  numberColumn("Highest", (row) => row.max_activation, { minor: true, help: "Highest activation in the corpus" }),
];

function passes(unit, { layer, verdict, least }, score) {
  if ((layer && unit.layer !== layer) || (verdict && unit.verdict !== verdict)) return false;
  return !least || (score.key(unit) ?? NaN) >= Number(least);
}

viewer(async () => {
  const units = byEvidence((await loadIndex()).units);
  const known = (column) => units.some((unit) => column.key(unit) != null);
  const scores = SCORES.filter(known);
  const verdict = units.some((unit) => unit.verdict) ? [COLUMNS.verdict] : [];
  const columns = [COLUMNS.unit, ...[COLUMNS.concepts].filter(known), ...verdict, ...scores];
  const options = scores.map(({ title }, index) => h("option", { value: index ? title : "" }, title));
  document.querySelector("[name=score]").append(...options);

  const table = h("div");
  onFilters((filters, onsort) => {
    const score = scores.find(({ title }) => title === filters.score) ?? scores[0];
    const rows = search(units.filter((unit) => passes(unit, filters, score)), (unit) => unit.concepts, filters);
    table.replaceChildren(dataTable({ rows, columns, sort: filters.sort, onsort, noun: "unit" }));
  });
  return table;
})();
