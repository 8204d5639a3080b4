// The panels of a unit's concepts, other than its texts. A panel with nothing to show returns false.
"use strict";

function facts(entries) {
  const items = entries.filter(Boolean).map(([term, ...value]) => [h("dt", {}, term), h("dd", {}, value)]);
  return h("dl", { class: "facts figures-list" }, items);
}

const control = (name) => h("span", { class: "quiet control" }, name);

const precisionFacts = ({ average_precision, base_rate }) => [["Average precision", number(average_precision)], [control("by chance"), number(base_rate)]];

function conceptsPanel({ concepts }) {
  const columns = [
    { title: "Concept", cell: conceptChip, wide: true },
    { title: "Kind", cell: (row) => quiet(row.kind), minor: true },
    numberColumn("DoA", (row) => row.doa, { help: "Degree of alignment: the unit's activation on the concept, repeated" }),
    numberColumn("Texts", (row) => row.texts, { format: count, minor: true, help: "Texts of the corpus that contain it" }),
    numberColumn("Inserted", (row) => row.effect_size, { format: signed, minor: true, help: "What putting it into a text does, in standard deviations" }),
    numberColumn("AUC", (row) => row.auc, { format: score }),
    { title: "Verdict alone", key: (row) => row.verdict, cell: (row) => verdictBadge(row.verdict) },
  ];
  const known = columns.filter(({ key }) => !key || concepts.some((row) => key(row) != null));
  return concepts.length > 0 && h("section", { class: "panel first", "aria-label": "Concepts" }, plainTable(concepts, known));
}

function evidencePanel({ figures, second, ablation }) {
  if (!figures.verdict) return false;
  const tested = figures.q_value != null;
  const [low, auc, high] = [figures.auc_low, figures.auc, figures.auc_high].map((value) => `${100 * value}%`);
  const element = panel("Evidence for them together",
    tested && h("p", { class: "score" }, "AUC ", h("b", {}, score(figures.auc)), " ", quiet(`95%: ${number(figures.auc_low)} to ${number(figures.auc_high)}`)),
    tested && h("div", { class: "interval", style: `--low: ${low}; --at: ${auc}; --high: ${high}`, "aria-hidden": "true" }),
    tested && axis("0", "chance", "1"),
    facts([
      ["Verdict", verdictBadge(figures.verdict)],
      ["Matches", counted(figures.support, "text")],
      ...(tested ? precisionFacts(figures) : []),
      tested && ["q-value", figures.q_value < 1e-300 ? "below 1e−300" : number(figures.q_value)],
      ...second.map((row) => ["Second corpus", verdictBadge(row.verdict), row.auc != null && quiet(` ${score(row.auc)}`)]),
    ]),
    ablation.length > 0 && [
      h("h3", {}, "Change in loss when ablated"),
      plainTable(ablation, [
        { title: "Texts", cell: (row) => `${count(row.texts)} ${row.contains ? "with" : "without"}` },
        numberColumn("It", (row) => row.loss_change, { format: signed }),
        numberColumn("Random", (row) => row.random_loss_change, { format: signed, help: "Ablating a random unit of the layer" }),
        numberColumn("SE", (row) => row.standard_error, { help: "Standard error of their difference" }),
      ]),
    ],
  );
  element.classList.add("first");
  return element;
}

const axis = (...labels) => h("p", { class: "axis", "aria-hidden": "true" }, labels.map((label) => h("span", {}, label)));

/** Texts with a concept stand above those without. Each row is scaled to its own tallest bar. */
function histogramPanel(run, { histogram: [found], figures }) {
  if (!found) return panel("Activations", hint("The run's activations were missing, so there is no histogram, and no similar units."));
  const [low, high] = [figures.min_activation, figures.max_activation];
  const edge = (bin) => number(low + ((high - low) * bin) / found.without.length);
  const series = (name, counts, label) => {
    const tallest = Math.max(...counts);
    const bars = counts.map((texts, bin) =>
      h("i", { class: texts ? "some" : null, style: `--share: ${texts / tallest}`, title: `${edge(bin)} to ${edge(bin + 1)}: ${counted(texts, "text")}` }),
    );
    const caption = `${counted(sum(counts), "text")}${label}`;
    return [h("p", { class: "series" }, caption), h("div", { class: `histogram ${name}`, role: "img", "aria-label": `Histogram of ${caption}` }, bars)];
  };
  const split = sum(found.containing) > 0;
  return panel("Activations",
    split && series("containing", found.containing, " with a concept"),
    sum(found.without) > 0 && series("without", found.without, split ? " without" : ""),
    axis(number(low), number((low + high) / 2), number(high)),
    hint(
      run.swept.sampled < run.texts && `Random samples of the ${count(run.texts)} texts. `,
      split && "Top texts count too. Each row has its own height.",
    ),
  );
}

/** No bar is full for less than 1, so that a slight preference looks slight. */
function signedBars(found) {
  const largest = Math.max(1, ...found.map(({ value }) => Math.abs(value)));
  return h("ul", { class: "ranking" }, found.map(({ name, value }) =>
    h("li", { class: value < 0 && "negative" }, h("bdi", {}, name), meter(signed(value), Math.abs(value) / largest)),
  ));
}

function classesPanel({ classes, labels }) {
  const above = labels.filter(({ value }) => value > 0);
  return classes.length + above.length > 0 && panel("Classes it favours",
    classes.length > 0 && [hint("What it adds to a class's logit, by ablation."), signedBars(classes)],
    above.length > 0 && [hint("Its mean on the texts of a class, in standard deviations above its mean on all."), signedBars(above)],
  );
}

function similarPanel(run, { similar }) {
  const items = similar.map((row) => {
    const { layer, unit } = placeOf(run.swept, row.other);
    return h("li", {}, h("span", { class: "chips" }, unitLink(layer, unit), row.concept != null && conceptChip(row)), number(row.r));
  });
  return similar.length > 0 && panel("Similar units",
    hint(`By correlation over ${counted(run.swept.compared, "text")}.`),
    h("ul", { class: "ranking" }, items),
  );
}

function measuresPanel({ figures }) {
  const entry = (term, value, format = number) => value != null && [term, format(value)];
  const paper = [
    entry("Selectivity: replicate", figures.replicate),
    entry("Selectivity: one instance", figures.one_instance),
    entry("Selectivity: inclusion", figures.inclusion),
    entry("Selectivity: random", figures.random),
    entry("Interpretable", figures.interpretable, (value) => (value ? "yes" : "no")),
  ];
  return panel("Measures",
    facts([entry("Mean activation", figures.mean_activation), entry("Correlation with length", figures.length_correlation)]),
    figures.replicate != null && [hint("The paper's, on which untrained networks score well too:"), facts(paper)],
  );
}
