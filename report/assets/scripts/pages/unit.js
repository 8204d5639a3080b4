// The page of a card, at unit.html#LAYER/UNIT.
"use strict";

function neighbour(run, id, label, key) {
  if (id < 0 || id >= sizeOf(run.all)) return false;
  const { layer, unit } = placeOf(run.all, id);
  return h("a", { class: "button", href: hash(layer, unit), "aria-keyshortcuts": key, title: `Press ${key}` }, label);
}

const show = viewer(async ([layer, unit]) => {
  const run = await load("run");
  const id = /^\d+$/.test(unit) ? idOf(run.all, layer, Number(unit)) : null;
  if (id == null) throw new Refusal("This run has no such unit.");
  const steps = h("nav", { "aria-label": "Units" }, neighbour(run, id - 1, "Previous", "k"), neighbour(run, id + 1, "Next", "j"));
  const card = await cardOf(run, placeOf(run.all, id), steps);
  setTitle(`${layer}, ${nounOf(run, layer)} ${unit}`);
  return card;
});

const step = (key) => document.querySelector(`[aria-keyshortcuts=${key}]`);

onHash(async (parts) => {
  const focused = document.activeElement.getAttribute("aria-keyshortcuts");
  await show(parts);
  if (focused) step(focused)?.focus({ preventScroll: true });
});

for (const key of "jk") onKey(key, () => step(key)?.click());
