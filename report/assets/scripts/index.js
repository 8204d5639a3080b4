// Every unit and every aligned concept, linked to each other, and the columns that show them.
"use strict";

async function loadIndex() {
  const [run, index] = await Promise.all([load("run"), load("index")]);
  const units = rows(index.units).map((row, id) => Object.assign(row, placeOf(run, id), { id, concepts: [], label: [] }));
  const concepts = rows(index.concepts);
  for (const concept of concepts) Object.assign(concept, { folded: concept.concept.toLowerCase(), alignments: [] });
  for (const alignment of rows(index.alignments)) {
    const [unit, concept] = [units[alignment.id], concepts[alignment.concept]];
    unit.doa ??= alignment.doa;
    unit.concepts.push(concept);
    unit.label.push({ ...concept, doubted: alignment.verdict != null && alignment.verdict !== "supported" });
    alignment.unit = unit;
    concept.alignments.push(alignment);
  }
  return { run, units, concepts };
}

const verdictOrder = (row) => (row.verdict ? VERDICTS.indexOf(row.verdict) : VERDICTS.indexOf("dead") - 0.5);

/** Best supported first, as in `unitgloss show`. */
const byEvidence = (units) => units.toSorted((a, b) => verdictOrder(a) - verdictOrder(b) || (b.auc_low ?? 0) - (a.auc_low ?? 0));

const aucMeter = (auc) => (auc == null ? MISSING : meter(number(auc), 2 * auc - 1));

const COLUMNS = {
  unit: { title: "Unit", key: (row) => row.id, cell: (row) => unitLink(row.layer, row.unit) },
  concepts: { title: "Concepts", key: (row) => row.concepts[0]?.folded, cell: (row) => conceptChips(row.label) },
  verdict: { title: "Verdict", key: verdictOrder, cell: (row) => verdictBadge(row.verdict) },
  auc: numberColumn("AUC", (row) => row.auc, { format: aucMeter }),
};

/** The items with a concept of the `kind` that holds what was typed. Those with just that come first. */
function search(items, conceptsOf, { q = "", kind }) {
  const term = q.normalize().trim().replace(/\s+/g, " ").toLowerCase();
  if (!term && !kind) return items;
  const shown = (each) => (each.kind === "morpheme" ? `#${each.folded}` : each.folded);
  const [exact, others] = [[], []];
  for (const item of items) {
    const found = conceptsOf(item).filter((each) => (!kind || each.kind === kind) && shown(each).includes(term));
    if (found.length) (found.some((each) => [each.folded, shown(each)].includes(term)) ? exact : others).push(item);
  }
  return exact.concat(others);
}
