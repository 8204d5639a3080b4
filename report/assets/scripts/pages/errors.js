// The list of errors, and the explanation of the one that the address names.
"use strict";

function errorItem(error) {
  return h("li", {},
    h("p", { class: "margin" }, h("b", {}, percent(error.probability)), quiet("sure")),
    h("p", {}, h("a", { href: hash(error.text_id) }, "Predicted ", named(error.predicted), ", but it is ", named(error.actual))),
    shadedByEffect(error),
    h("p", { class: "notes" }, h("span", {}, `text ${error.text_id}`), error.split && h("span", {}, named(error.split))),
  );
}

function errorList(errors) {
  const more = [h("code", {}, "unitgloss shortcuts --errors N"), " explains more, and ", h("code", {}, "unitgloss why"), " any text."];
  return panel("The worst errors",
    hint(errors.length > 0 && "Orange spans pushed the model to its mistake. ", more),
    h("ol", { class: "examples" }, errors.map(errorItem)),
  );
}

onHash(viewer(async ([id]) => {
  const errors = await load("errors");
  document.getElementById("splits").hidden = id !== "";
  if (id === "") return errorList(errors);
  const error = errors.find(({ text_id }) => String(text_id) === id);
  if (!error) throw new Refusal(`Text ${id} is not among the errors that were explained.`);
  scrollTo(0, 0);
  return [h("p", {}, h("a", { href: "#" }, "Back to the list"), quiet(` · text ${id}`)), explanation(error)];
}));
