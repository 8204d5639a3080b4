// The errors: all of them, those of a cell of a matrix at #SPLIT/ACTUAL/PREDICTED, or one at #ID.
"use strict";

function errorItem(error, explained, live) {
  const said = ["Predicted ", named(error.predicted), ", but it is ", named(error.actual)];
  return h("li", {},
    h("p", { class: "margin" }, h("b", {}, percent(error.probability)), quiet("sure")),
    h("p", {}, explained || live ? h("a", { href: hash(error.text_id) }, said) : said),
    explained ? shadedByEffect(explained) : passage(error.text + (error.cut ? "…" : "")),
    notesOf([`text ${error.text_id}`, error.split && named(error.split)]),
  );
}

function errorList({ listed, explained, cells }, live, cell) {
  const [split, actual, predicted] = cell ?? [];
  const inCell = (row) => !cell || ((row.split ?? "") === split && row.actual === actual && row.predicted === predicted);
  const [errors, total] = [rows(listed).filter(inCell), sum(rows(cells).filter(inCell).map(({ texts }) => texts))];
  const more = live ? "Open one to explain it." : [h("code", {}, "unitgloss why --text-id N"), " explains any of them, and so does the explorer."];
  const list = h("ol", { class: "examples" });
  return panel(cell ? [named(actual), ", taken for ", named(predicted)] : "The worst errors",
    cell && h("p", {}, h("a", { href: "#" }, "All errors")),
    hint(
      `${errors.length < total ? `${count(errors.length)} of ` : ""}${counted(total, "error")}, highest loss first. `,
      errors.some(({ text_id }) => explained[text_id]) && "Orange spans pushed the model to its mistake. ",
      total > 0 && more,
    ),
    list,
    paged(list, errors, (error) => errorItem(error, explained[error.text_id], live), { name: "errors", size: 20 }),
  );
}

onHash(viewer(async (parts) => {
  const [{ live }, errors] = await Promise.all([load("run"), load("errors")]);
  const [id] = parts;
  document.getElementById("splits").hidden = parts.length > 1 || id !== "";
  if (parts.length > 1 || id === "") return errorList(errors, live, parts.length > 1 ? parts : null);
  const stored = Object.hasOwn(errors.explained, id) && errors.explained[id];
  if (!stored && !live) throw new Refusal(`Text ${id} is not among the errors that were explained. The explorer can explain it.`);
  const found = stored || (await ask("why", { text_id: Number(id) }));
  return [h("p", {}, h("a", { href: "#" }, "All errors"), quiet(` · text ${id}`)), explanation(found)];
}));
