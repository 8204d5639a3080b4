// A concept's page: its units across the layers.
"use strict";

const NEIGHBOURS = 12;

function layersPanel(run, alignments) {
  const layers = run.swept.layer.map((layer, depth) => ({ layer, units: run.swept.units[depth], own: alignments.filter(({ unit }) => unit.layer === layer) }));
  const most = Math.max(...layers.map(({ own }) => own.length));
  const lines = layers.map(({ layer, units, own }) => {
    const parts = [...VERDICTS, null].map((verdict) => [verdict, own.filter((each) => each.verdict === verdict).length]);
    const bars = parts
      .filter(([, size]) => size)
      .map(([verdict, size]) =>
        h("span", { "data-verdict": verdict, style: `flex-grow: ${size}`, title: `${size} ${verdict ?? ""}` }, h("span", {}, size)),
      );
    return h("tr", {},
      h("th", { scope: "row" }, h("bdi", {}, layer)),
      h("td", { class: "wide" }, h("div", { class: "stack", style: `width: ${(100 * own.length) / most}%` }, bars)),
      h("td", { class: "number" }, h("b", {}, count(own.length)), " ", quiet(`of ${count(units)}`)),
    );
  });
  const present = VERDICTS.filter((verdict) => alignments.some((each) => each.verdict === verdict));
  return panel("Units by layer",
    h("div", { class: "scroll" }, h("table", { class: "layers stacks" }, h("tbody", {}, lines))),
    h("ul", { class: "legend" }, present.map((verdict) => h("li", {}, h("i", { "data-verdict": verdict }), verdict))),
  );
}

function neighboursPanel(concept) {
  const shared = new Map();
  for (const other of concept.alignments.flatMap(({ unit }) => unit.concepts)) {
    if (other !== concept) shared.set(other, (shared.get(other) ?? 0) + 1);
  }
  const commonest = [...shared].sort((a, b) => b[1] - a[1]).slice(0, NEIGHBOURS);
  return shared.size > 0 && panel("Shares units with",
    h("ul", { class: "cloud" }, commonest.map(([other, units]) => h("li", {}, conceptChip(other), " ", quiet(count(units))))),
  );
}

function unitsPanel(alignments) {
  const rows = alignments.map(({ unit, ...alone }) => ({ ...unit, ...alone, id: unit.id }));
  const columns = [
    COLUMNS.unit, COLUMNS.concepts, COLUMNS.verdict, COLUMNS.auc,
    numberColumn("DoA", (row) => row.doa, { minor: true }),
  ];
  return panel("Units",
    hint("Verdict, AUC and DoA are for this concept alone."),
    dataTable({ rows, columns, sort: rows.some(({ auc }) => auc != null) ? "-AUC" : "-DoA", noun: "unit" }),
  );
}

const index = loadIndex();

onHash(viewer(async ([kind, text]) => {
  const { run, concepts } = await index;
  const concept = concepts.find((each) => each.kind === kind && each.concept === text);
  if (!concept) throw new Refusal("No unit of this run has that concept.");
  const { alignments, texts } = concept;
  setTitle(text);
  return [
    h("header", { class: "title" },
      h("h1", { "data-kind": kind }, h("bdi", {}, text)),
      h("p", {},
        `A ${kind}, among the concepts of ${counted(alignments.length, "unit")}. `,
        texts != null && `It is in ${count(texts)} of the ${counted(run.texts, "text")}. `,
        run.live && h("a", { href: `doa.html#${new URLSearchParams({ concept: kind === "morpheme" ? `#${text}` : text })}` }, "Try it on every unit"),
      ),
    ),
    h("div", { class: "columns" }, layersPanel(run, alignments), neighboursPanel(concept)),
    unitsPanel(alignments),
  ];
}));
