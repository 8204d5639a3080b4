// The table of all aligned concepts.
"use strict";

/** A bar for each layer: the share of its units that have the concept. */
function acrossLayers(run, concept) {
  const { layer: layers, units: sizes } = run.swept;
  const found = layers.map((layer) => concept.alignments.filter(({ unit }) => unit.layer === layer).length);
  const shares = found.map((units, depth) => units / sizes[depth]);
  const labels = found.map((units, depth) => `${layers[depth]}: ${counted(units, "unit")}`);
  const bars = shares.map((share, depth) => h("i", { style: `--share: ${share / Math.max(...shares)}`, title: labels[depth] }));
  return h("span", { class: "spark", role: "img", "aria-label": labels.join(", ") }, bars);
}

viewer(async () => {
  const { run, concepts } = await loadIndex();
  for (const concept of concepts) {
    const judged = concept.alignments.some((each) => each.verdict);
    concept.supported = judged ? concept.alignments.filter((each) => each.verdict === "supported").length : null;
  }
  concepts.sort((a, b) => b.supported - a.supported || b.alignments.length - a.alignments.length);
  const columns = [
    { title: "Concept", key: (row) => row.folded, cell: (row) => conceptChip(row), wide: true },
    { title: "Kind", key: (row) => row.kind, cell: (row) => quiet(row.kind), minor: true },
    { title: "By layer", cell: (row) => acrossLayers(run, row), minor: true, help: "The share of each layer's units" },
    numberColumn("Supported", (row) => row.supported, { format: count, help: "Units that it predicts by itself" }),
    numberColumn("Units", (row) => row.alignments.length, { format: count }),
    numberColumn("Texts", (row) => row.texts, { format: count, help: "Texts of the corpus that contain it" }),
  ];

  const leading = concepts.some(({ supported }) => supported != null) ? "Supported" : "Units";
  return filtered(async ({ q, kind, sort }, onsort) => {
    const wanted = searchTerm(q);
    const rows = ranked(ofKind(concepts, kind), (concept) => matchOf([concept], wanted));
    sort ??= wanted ? "" : `-${leading}`;
    return dataTable({ rows, columns, sort, order: `best match first, then by ${leading}`, onsort, noun: "concept" });
  });
})();
