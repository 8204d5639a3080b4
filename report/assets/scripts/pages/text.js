// The explorer's page for a typed text.
"use strict";

const index = loadIndex();

function firingItem(unit, text, found) {
  return h("li", {},
    h("p", { class: "margin" }, h("b", {}, number(found.strength)), quiet("strength")),
    h("p", { class: "chips" }, unitLink(unit.layer, unit.unit), conceptChips(unit.label)),
    unit.gloss != null && h("p", { class: "hint" }, glossText(unit)),
    passage(text, { values: decodeShading(found), scale: found.peak }),
    notesOf([`activation ${number(found.activation)}`, `peak ${number(found.peak)}`, unit.verdict && `concepts ${unit.verdict}`]),
  );
}

onQuestion(async ({ layer, ...question }) => {
  const { run, swept } = await index;
  const answer = await ask("text", { ...question, layer: layer && run.swept.layer.indexOf(layer) });
  const items = rows(answer.units).map((found) => firingItem(swept[found.id], answer.text, found));
  return [
    answer.warnings.map((warning) => notice(warning)),
    panel("Strongest units",
      hint(items.length ? "Each is shaded up to its own peak." : "None of these units is above its mean."),
      h("ol", { class: "examples" }, items),
    ),
  ];
});
