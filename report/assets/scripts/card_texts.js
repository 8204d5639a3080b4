// The texts of a card. One scale shades them all, so that they can be compared.
"use strict";

const PARTS = {
  top: { title: "Top texts", place: (rank) => `#${rank}` },
  quantile: { title: "At its quantiles", place: (percentile) => `${percentile}%` },
  bottom: { title: "Bottom texts", place: (rank) => (rank === 1 ? "last" : `#${rank} from last`) },
};

function textsPanels({ examples, shading }) {
  for (const example of examples) example.values = decodeShading(example);
  const scale = Math.max(0, ...examples.map(({ peak }) => peak ?? 0));
  const negative = examples.some(({ values }) => values?.some((value) => value < 0));
  const some = examples.some(({ values }) => values);
  const firstUnshaded = examples.find(({ values }) => !values);
  return Object.entries(PARTS).map(([part, { title, place }]) => {
    const found = examples.filter((example) => example.part === part);
    return found.length > 0 && h("section", { class: "panel" },
      h("header", {}, h("h2", {}, title), part === "top" && some && shadingKey(scale, negative)),
      part === firstUnshaded?.part && notice(shading),
      h("ol", { class: "examples" }, found.map((example) => exampleItem(example, place(example.place), scale, some))),
    );
  });
}

function exampleItem({ text, text_id, label, truncated, activation, values, marks }, place, scale, othersShaded) {
  const spans = [];
  for (let index = 0; index < marks.length; index += 3) {
    spans.push({ colour: marks[index], start: marks[index + 1], end: marks[index + 2] });
  }
  const notes = [label && ["class ", h("bdi", {}, label)], `text ${text_id}`, truncated && "cut at the model's limit", othersShaded && !values && "not shaded"];
  return h("li", {},
    h("p", { class: "margin" }, h("b", { title: "Its activation on the text" }, number(activation)), quiet(place)),
    passage(text, { values, scale, marks: spans }),
    notesOf(notes),
  );
}
