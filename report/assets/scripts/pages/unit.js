// The page of a card, at unit.html#LAYER/UNIT.
"use strict";

function neighbour(run, id, label, key) {
  if (id < 0 || id >= run.layers.first.at(-1) + run.layers.units.at(-1)) return false;
  const { layer, unit } = placeOf(run, id);
  return h("a", { class: "button", href: hash(layer, unit), "aria-keyshortcuts": key, title: `Press ${key}` }, label);
}

const show = viewer(async ([layer, unit]) => {
  const run = await load("run");
  const depth = run.layers.layer.indexOf(layer);
  const place = run.chosen?.[depth]?.indexOf(Number(unit)) ?? Number(unit);
  if (!/^\d+$/.test(unit) || !(place >= 0 && place < run.layers.units[depth])) throw new Refusal("This run has no such unit.");
  const id = run.layers.first[depth] + place;
  const steps = h("nav", { "aria-label": "Units" }, neighbour(run, id - 1, "Previous", "k"), neighbour(run, id + 1, "Next", "j"));
  const card = await cardOf(run, id, steps);
  setTitle(`${layer}, unit ${unit}`);
  scrollTo(0, 0);
  return card;
});

const step = (key) => document.querySelector(`[aria-keyshortcuts=${key}]`);

onHash(async (parts) => {
  const focused = document.activeElement.getAttribute("aria-keyshortcuts");
  await show(parts);
  if (focused) step(focused)?.focus();
});

for (const key of "jk") onKey(key, () => step(key)?.click());
