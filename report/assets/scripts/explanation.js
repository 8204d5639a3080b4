// One prediction, by its spans and its units.
"use strict";

const TOP_SPANS = 5;

const named = (name) => h("bdi", {}, name);

/** The text, with each span shaded by its effect. */
function shadedByEffect({ text, spans }) {
  const values = Array.from(text, () => 0);
  for (const { start, end, effect } of spans) values.fill(effect, start, end);
  return passage(text, { values, scale: Math.max(...spans.map(({ effect }) => Math.abs(effect))) });
}

function effectColumn(items) {
  return { title: "Effect", numeric: true, cell: ({ effect }) => meter(number(effect), effect / items[0].effect) };
}

function spansPanel({ spans, predicted }) {
  const best = spans.filter(({ effect }) => effect > 0).slice(0, TOP_SPANS);
  const without = (span) => (span.predicted === predicted ? quiet : (name) => h("b", {}, name))(named(span.predicted));
  const columns = [
    { title: "Span", cell: ({ text }) => named(text) },
    effectColumn(best),
    { title: "Predicted without it", cell: without },
  ];
  return panel("Spans",
    hint(best.length ? "By the margin that is lost when each is removed." : "No span adds to the margin."),
    best.length > 0 && dataTable({ rows: best, columns, noun: "span" }),
  );
}

function unitsPanel({ units }) {
  const absent = units.filter((unit) => !unit.in_text).length;
  const label = (unit) => [conceptChips(unit.concepts), !unit.in_text && h("span", { class: "absent" }, "not in this text")];
  const columns = [
    { title: "Unit", cell: ({ layer, unit }) => unitLink(layer, unit) },
    effectColumn(units),
    { title: "Fired at", cell: ({ text }) => (text ? named(text) : quiet("nowhere")) },
    { title: "Label", cell: label },
    { title: "Verdict", cell: ({ verdict }) => verdictBadge(verdict) },
  ];
  return panel("Units",
    hint(units.length ? "By the margin that is lost when each is set to its mean." : "No unit of the run's layers adds to the margin."),
    absent > 0 && notice(`For ${absent} of these ${counted(units.length, "unit")}, the label does not occur in the text. Go by where they fired.`),
    units.length > 0 && dataTable({ rows: units, columns, noun: "unit" }),
  );
}

function explanation(found) {
  const { predicted, rival, actual } = found;
  const truth = actual == null ? [] : actual === predicted ? ", rightly" : [", but it is ", named(actual)];
  return [
    panel(["Predicted ", named(predicted), ` (${percent(found.probability)})`, truth],
      hint("Its margin over ", named(rival), ` is ${number(found.margin)}, in log-odds. Orange spans add to the margin, and blue ones take from it.`),
      shadedByEffect(found),
      found.truncated && hint("The text is cut at the model's limit."),
    ),
    spansPanel(found),
    unitsPanel(found),
  ];
}
