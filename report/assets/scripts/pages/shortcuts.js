// The mined strings and the user's concepts. A row opens to show its controls and its units.
"use strict";

const points = (share) => String(Math.round(100 * share)).replace("-", "−");
const interval = (low, high) => `${points(low)} to ${points(high)}`;
const literal = (text) => h("bdi", { class: "literal" }, text);
const listed = (items) => h("span", { class: "chips" }, items);

function flipsColumn(title, edit, help) {
  const key = (row) => row[`flips_on_${edit}`];
  const cell = (row) => key(row) == null ? MISSING : [
    meter(percent(key(row)), key(row)),
    h("small", {}, interval(row[`${edit}_low`], row[`${edit}_high`])),
  ];
  return { title, key, cell, help, numeric: true };
}

function particulars(row, best) {
  const trials = (edit) => `${percent(row[`flips_on_${edit}`])} of ${counted(row[`${edit}s`], "text")} flip, and ${percent(row[`${edit}_control`])} with the control`;
  const predicts = ({ layer, unit, auc, auc_within_class }) =>
    h("div", {}, unitLink(layer, unit), ` AUC ${number(auc)}, and ${number(auc_within_class)} within the class`);
  const facts = {
    Variants: row.variants?.length && listed(row.variants.map(literal)),
    Corpus: row.share != null && `${percent(row.share)} of its ${counted(row.texts, "text")} are of this class`,
    Inserted: row.insertions && trials("insertion"),
    Removed: row.removals && trials("removal"),
    Units: row.units && listed([h("bdi", {}, row.layer), row.units.map((unit) => h("a", { class: "unit", href: `unit.html${hash(row.layer, unit)}` }, unit))]),
    Ablated: row.undone != null && `${percent(row.undone)} of the flips are undone (${interval(row.undone_low, row.undone_high)}), and ${percent(row.undone_control)} by random units`,
    Predicts: best.length && best.map(predicts),
  };
  const known = Object.entries(facts).filter(([, value]) => value);
  return known.length ? h("dl", { class: "facts" }, known.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)])) : hint("No text has it.");
}

function findings(found, noun, best) {
  const name = (row) => row.string ?? row.name;
  const details = (row) => h("details", {}, h("summary", {}, literal(name(row))), particulars(row, best.filter((each) => each.name === row.name)));
  const share = { format: percent, minor: true };
  const columns = [
    { title: "Rank", key: (row) => row.rank, cell: (row) => count(row.rank), minor: true },
    { title: noun[0].toUpperCase() + noun.slice(1), key: name, cell: details },
    { title: "Class", key: (row) => row.label, cell: (row) => h("bdi", {}, row.label ?? MISSING) },
    numberColumn("Texts", (row) => row.texts, { format: count, minor: true }),
    flipsColumn("Inserted", "insertion", "Predictions of other classes that flip to this one"),
    flipsColumn("Removed", "removal", "Predictions of this class that flip away"),
    numberColumn("Undone", (row) => row.undone, { ...share, help: "Flips that ablating its units undoes" }),
    numberColumn("Lost", (row) => row.side_effect, { ...share, help: "The class's other predictions that go with those units" }),
  ];
  return h("div", { class: "findings" }, dataTable({ rows: rows(found), columns, noun, sort: "Rank", size: 100 }));
}

viewer(async () => {
  const { mined, own, best } = await load("shortcuts");
  const reading = () => hint(
    "Inserted: other classes' predictions that flip to this one. Removed: its own that flip away. ",
    "Below each is the 95% interval, in points, by which that beats a control of the same length. ",
    "Undone: flips that ablating the cue's units undoes. Lost: the class's other predictions that go with them. Open a row for more.",
  );
  const none = "No string that is tied to a class flips more predictions than filler does.";
  return [
    own && panel("Your concepts", reading(), findings(own, "concept", rows(best))),
    mined && panel("Found in the corpus", mined.rank.length ? [!own && reading(), findings(mined, "string", [])] : hint(none)),
  ];
})();
