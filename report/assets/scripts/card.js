// A unit's card.
"use strict";

/** The unit's rows of each table in its file, with its examples' texts. */
async function loadCard(run, id) {
  const tables = await load(`cards/${Math.floor(id / run.unitsAFile)}`);
  const card = { histogram: [], labels: [], similar: [] };
  for (const [name, table] of Object.entries(tables)) {
    card[name] = table.id.includes(id) ? rows(table, table.id.indexOf(id), table.id.lastIndexOf(id) + 1) : [];
  }
  await Promise.all(card.examples.map(async (example) => {
    const texts = await load(`texts/${Math.floor(example.text / run.textsAFile)}`);
    const index = example.text % run.textsAFile;
    Object.assign(example, ...rows(texts, index, index + 1));
  }));
  return { ...card, ...placeOf(run, id), figures: card.figures[0], shading: run.shading };
}

async function cardOf(run, id, ...controls) {
  const card = await loadCard(run, id);
  if (run.live) await shadeCard(card, id);
  const { figures } = card;
  const header = h("header", { class: "title card-title" },
    h("h1", {}, h("bdi", {}, card.layer), " ", quiet("unit"), ` ${card.unit}`),
    (figures.dead || figures.verdict) && verdictBadge(figures.dead ? "dead" : figures.verdict),
    controls,
    h("p", {}, summaryOf(card)),
  );
  if (figures.dead) return header;
  const main = [conceptsPanel(card), textsPanels(card)];
  const side = [evidencePanel(card), histogramPanel(run, card), classesPanel(card), similarPanel(run, card), measuresPanel(card)];
  return [header, h("div", { class: "card" }, h("div", {}, main), h("aside", {}, side))];
}

/** The explorer shades a card when it is opened. */
async function shadeCard(card, id) {
  try {
    rows(await ask("shading", { id })).forEach((found, index) => Object.assign(card.examples[index], found));
  } catch (error) {
    card.shading = `Activations are not shaded. ${error.message}`;
  }
}

function summaryOf({ figures, concepts }) {
  if (figures.dead) return "This unit is the same on every text, so it has no concepts.";
  if (!figures.verdict) return concepts.length ? "Its concepts have not been tested." : "It has no concepts in this run.";
  const held = counted(figures.support, "held-out text");
  return {
    supported: `Its concepts predict it, on the evidence of ${held}. It may respond to more than these.`,
    weak: `Its concepts predict it only a little, on the evidence of ${held}.`,
    unsupported: `There is no good evidence that its concepts predict it, from ${held}. Do not rely on them.`,
    "too rare to test": `Its concepts are in ${held}, too few to test them. Take them as a guess.`,
    "too common to test": `Its concepts are in ${held}, and too few texts lack them to test them.`,
  }[figures.verdict];
}
