// The explorer's page for a typed text.
"use strict";

const index = loadIndex();

function firingItem(unit, text, found) {
  return h("li", {},
    h("p", { class: "margin" }, h("b", {}, number(found.strength)), quiet("strength")),
    h("p", { class: "chips" }, unitLink(unit.layer, unit.unit), conceptChips(unit.label), unit.verdict && verdictBadge(unit.verdict)),
    passage(text, { values: decodeShading(found), scale: found.peak }),
    h("p", { class: "notes" }, h("span", {}, `activation ${number(found.activation)}`), h("span", {}, `peak ${number(found.peak)}`)),
  );
}

onQuestion(async ({ layer, ...question }) => {
  const { run, units } = await index;
  const answer = await ask("text", { ...question, layer: layer && run.layers.layer.indexOf(layer) });
  const items = rows(answer.units).map((found) => firingItem(units[found.id], answer.text, found));
  return [
    answer.truncated && notice("The text is cut at the model's limit."),
    panel("Strongest units",
      hint(items.length ? "Each is shaded up to its own peak." : "None of these units is above its mean."),
      h("ol", { class: "examples" }, items),
    ),
  ];
});
