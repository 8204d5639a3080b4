// Every unit and every aligned concept, linked to each other, and the columns that show them.
"use strict";

/** `swept` has the units by the ids that the explorer's answers use. */
async function loadIndex() {
  const [run, index] = await Promise.all([load("run"), load("index")]);
  const none = Object.freeze([]);
  const units = Array.from({ length: sizeOf(run.all) }, (_, id) => {
    const { layer, unit } = placeOf(run.all, id);
    return { id, layer, unit, concepts: none, label: none };
  });
  const unitAt = ({ layer, unit }) => units[idOf(run.all, layer, unit)];
  const joined = (numbering, table) => (table ? rows(table) : []).map((row, id) => Object.assign(unitAt(placeOf(numbering, id)), row));
  joined(run.glossed, index.glosses).forEach((unit, id) => (unit.glossId = id));
  const swept = joined(run.swept, index.units);
  const concepts = index.concepts ? rows(index.concepts) : [];
  for (const concept of concepts) Object.assign(concept, { folded: concept.concept.toLowerCase(), alignments: [] });
  for (const alignment of index.alignments ? rows(index.alignments) : []) {
    const [unit, concept] = [swept[alignment.id], concepts[alignment.concept]];
    unit.doa ??= alignment.doa;
    unit.concepts = [...unit.concepts, concept];
    unit.label = [...unit.label, { ...concept, doubted: alignment.verdict != null && alignment.verdict !== "supported" }];
    alignment.unit = unit;
    concept.alignments.push(alignment);
  }
  return { run, units, swept, concepts, unitAt };
}

const placeIn = (verdicts, verdict) => (verdict ? verdicts.indexOf(verdict) : null);

const aucMeter = (auc) => (auc == null ? MISSING : meter(score(auc), 2 * auc - 1));

const COLUMNS = {
  unit: { title: "Unit", key: (row) => row.id, cell: (row) => unitLink(row.layer, row.unit), bare: true },
  gloss: { title: "Gloss", cell: (row) => glossText(row), wide: true },
  fit: { title: "Fit", key: (row) => placeIn(GLOSS_VERDICTS, row.fit), cell: (row) => verdictBadge(row.fit), help: "The gloss's verdict" },
  r: COLUMN_R,
  concepts: { title: "Concepts", key: (row) => row.concepts[0]?.folded, cell: (row) => conceptChips(row.label), wide: true },
  verdict: { title: "Verdict", key: (row) => placeIn(VERDICTS, row.verdict), cell: (row) => verdictBadge(row.verdict) },
  auc: numberColumn("AUC", (row) => row.auc, { format: aucMeter }),
};

/** A gloss that predicts little, or was not tested, is faint. */
function glossText({ gloss, fit }) {
  return gloss != null && h("span", { class: ["strong", "partial"].includes(fit) ? "gloss" : "gloss quiet" }, termText(gloss));
}
