// The mined strings and the user's concepts. A row opens to show its controls and its units.
"use strict";

const points = (part) => String(Math.round(100 * part)).replace("-", "−");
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

/** A text with the cue in it, and what the model predicts with and without that. */
function trialItem({ text, spans, inserting, before, after, text_id }) {
  const outcome = before === after ? ["still ", h("bdi", {}, after)] : [h("bdi", {}, before), " becomes ", h("b", {}, h("bdi", {}, after))];
  const marks = spans.map(([start, end]) => ({ colour: 0, start, end }));
  return h("div", { class: "trial" }, passage(text, { marks }), notesOf([[inserting ? "Put in: " : "Taken out: ", outcome], `text ${text_id}`]));
}

function particulars(row, { best, trials, unitAt }) {
  const flips = (edit) => `${percent(row[`flips_on_${edit}`])} of ${counted(row[`${edit}s`], "text")} flip, and ${percent(row[`${edit}_control`])} with the control`;
  const described = (place, ...more) => {
    const unit = unitAt(place);
    return h("p", { class: "chips" }, unitLink(unit.layer, unit.unit), glossText(unit) || conceptChips(unit.label), more);
  };
  const predicts = (each) => described(each, quiet(`AUC ${score(each.auc)}, and ${score(each.auc_within_class)} within the class`));
  const [own, shown] = [best.filter(({ name }) => row.cue_id < 0 && name === row.name), trials.filter(({ cue_id }) => cue_id === row.cue_id)];
  const facts = {
    Examples: shown.length && shown.map(trialItem),
    Variants: row.variants?.length && listed(row.variants.map(literal)),
    Corpus: row.share != null && `${percent(row.share)} of its ${counted(row.texts, "text")} are of this class`,
    Inserted: row.insertions && flips("insertion"),
    Removed: row.removals && flips("removal"),
    Ablated: row.undone != null && `${percent(row.undone)} of the flips are undone (${interval(row.undone_low, row.undone_high)}), and ${percent(row.undone_control)} by random units`,
    Units: row.units && row.units.map((unit) => described({ layer: row.layer, unit })),
    Predicts: own.length && own.map(predicts),
  };
  const known = Object.entries(facts).filter(([, value]) => value);
  return known.length ? h("dl", { class: "facts" }, known.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)])) : hint("No text has it.");
}

function findings(found, noun, about) {
  const details = (row) => h("details", { "data-key": row.cue_id }, h("summary", {}, literal(row.name)), particulars(row, about));
  const rate = { format: percent, minor: true };
  const columns = [
    { title: "Rank", key: (row) => row.rank, cell: (row) => count(row.rank), minor: true },
    { title: noun[0].toUpperCase() + noun.slice(1), key: (row) => row.name, cell: details, wide: true },
    { title: "Class", key: (row) => row.label, cell: (row) => h("bdi", {}, row.label ?? MISSING) },
    numberColumn("Texts", (row) => row.texts, { format: count, minor: true }),
    flipsColumn("Inserted", "insertion", "Predictions of other classes that flip to this one"),
    flipsColumn("Removed", "removal", "Predictions of this class that flip away"),
    numberColumn("Undone", (row) => row.undone, { ...rate, help: "Flips that ablating its units undoes" }),
    numberColumn("Lost", (row) => row.side_effect, { ...rate, help: "The class's other predictions that go with those units" }),
  ];
  return h("div", { class: "findings" }, dataTable({ rows: rows(found), columns, noun, sort: "Rank", size: 100 }));
}

viewer(async () => {
  const [{ mined, own, best, trials }, { unitAt }] = await Promise.all([load("shortcuts"), loadIndex()]);
  const about = { best: rows(best), trials, unitAt };
  const reading = () => hint(
    "Inserted: other classes' predictions that flip to this one. Removed: its own that flip away. ",
    "With each is the 95% interval, in points, by which that beats a control of the same length. ",
    "Undone: flips that ablating the cue's units undoes. Lost: the class's other predictions that go with them. Open a row for its examples and units.",
  );
  const none = "No string that is tied to a class flips more predictions than filler does.";
  return [
    own && panel("Your concepts", reading(), findings(own, "concept", about)),
    mined && panel("Found in the corpus", mined.rank.length ? [!own && reading(), findings(mined, "string", about)] : hint(none)),
  ];
})();
