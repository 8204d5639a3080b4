// One prediction, by its spans and its units.
"use strict";

const TOP_SPANS = 5;

const named = (name) => h("bdi", {}, name);
const flag = (text) => h("span", { class: "flag" }, text);

/** The text, with each span shaded by its effect. */
function shadedByEffect({ text, spans }) {
  const values = Array.from(text, () => 0);
  for (const { start, end, effect } of spans) values.fill(effect, start, end);
  return passage(text, { values, scale: Math.max(...spans.map(({ effect }) => Math.abs(effect))) });
}

function effectColumn(items) {
  return { title: "Effect", numeric: true, cell: ({ effect }) => meter(number(effect), effect / items[0].effect) };
}

function spansPanel({ spans, predicted, rival }) {
  const best = spans.filter(({ effect }) => effect > 0).slice(0, TOP_SPANS);
  const without = (span) => (span.predicted === predicted ? quiet : (name) => h("b", {}, name))(named(span.predicted));
  const columns = [
    { title: "Span", cell: ({ text, unknown }) => [named(text), unknown > 0 && [" ", flag(`${percent(unknown)} unknown`)]], wide: true },
    effectColumn(best),
    numberColumn(`Margin over ${rival} without it`, ({ margin }) => margin),
    { title: "Predicted without it", cell: without },
  ];
  const reading = ["By the margin over ", named(rival), " that is lost when each is removed. If you remove one yourself, the new margin may be over another class."];
  return panel("Spans", hint(best.length ? reading : "No span adds to the margin."), best.length > 0 && plainTable(best, columns));
}

function unitsPanel({ units }) {
  const absent = units.filter((unit) => !unit.in_text).length;
  const concepts = (unit) => [conceptChips(unit.concepts), !unit.in_text && flag("not in this text")];
  const columns = [
    { title: "Unit", cell: ({ layer, unit }) => unitLink(layer, unit), bare: true },
    effectColumn(units),
    { title: "Fired at", cell: ({ text }) => (text ? named(text) : quiet("nowhere")) },
    { title: "Its concepts", cell: concepts, wide: true },
    { title: "Their verdict", cell: ({ verdict }) => verdictBadge(verdict) },
  ];
  return panel("Units",
    hint(units.length ? "By the margin that is lost when each is set to its mean." : "No unit of the run's layers adds to the margin."),
    absent > 0 && notice(`For ${absent} of these ${counted(units.length, "unit")}, no concept occurs in the text. Go by where they fired.`),
    units.length > 0 && plainTable(units, columns),
  );
}

function explanation(found) {
  const { predicted, rival, actual } = found;
  const truth = actual == null ? [] : actual === predicted ? ", rightly" : [", but it is ", named(actual)];
  return [
    found.warnings?.map((warning) => notice(warning)),
    panel(["Predicted ", named(predicted), ` (${percent(found.probability)})`, truth],
      hint("Its margin over ", named(rival), ` is ${number(found.margin)}, in log-odds. Orange spans add to the margin, and blue ones take from it.`),
      shadedByEffect(found),
      found.truncated && hint("The text is cut at the model's limit."),
    ),
    spansPanel(found),
    unitsPanel(found),
  ];
}
