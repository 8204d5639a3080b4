// A unit's card: its gloss token by token, and then its concepts on whole texts.
"use strict";

/** The unit's rows of each table in its file, with its examples' texts. Null if it has no id. */
async function loadPart(run, numbering, { layer, unit }, tablesIn, textsIn) {
  const id = idOf(numbering, layer, unit);
  if (id == null) return null;
  const part = { id };
  for (const [name, table] of Object.entries(await load(`${tablesIn}/${Math.floor(id / run.unitsAFile)}`))) {
    part[name] = table.id.includes(id) ? rows(table, table.id.indexOf(id), table.id.lastIndexOf(id) + 1) : [];
  }
  await Promise.all(part.examples.map(async (example) => {
    const texts = await load(`${textsIn}/${Math.floor(example.text / numbering.textsAFile)}`);
    const index = example.text % numbering.textsAFile;
    Object.assign(example, ...rows(texts, index, index + 1));
  }));
  return { ...part, figures: part.figures[0] };
}

const nounOf = (run, layer) => (run.glossed.dictionary && run.glossed.layer.includes(layer) ? "feature" : "unit");

async function cardOf(run, place, ...controls) {
  const [glossed, swept] = await Promise.all([
    loadPart(run, run.glossed, place, "glosses", "contexts"),
    loadPart(run, run.swept, place, "cards", "texts"),
  ]);
  const card = swept && { histogram: [], labels: [], similar: [], shading: run.swept.shading, ...swept };
  if (card && run.live) await shadeCard(card);
  const title = h("h1", {}, h("bdi", {}, place.layer), " ", quiet(nounOf(run, place.layer)), ` ${place.unit}`);
  if (!glossed) return conceptCard(run, card, title, controls);
  return [
    glossCard(run, place, glossed, card, title, controls),
    card && conceptCard(run, card, h("h2", {}, "Its concepts, on whole texts")),
  ];
}

function cardHeader(title, verdict, controls, summary) {
  return h("header", { class: "title card-title" }, title, verdict && verdictBadge(verdict), controls, h("p", {}, summary));
}

const columnsOf = (main, side) => h("div", { class: "card" }, h("div", {}, main), h("aside", {}, side));

function glossCard(run, place, glossed, card, title, controls) {
  const { figures } = glossed;
  const warning = run.glossed.dictionary?.warning && notice(run.glossed.dictionary.summary, " ", run.glossed.dictionary.warning);
  const header = [cardHeader(title, figures.verdict, controls, glossSummary(glossed)), warning || false];
  if (figures.verdict === "dead") return header;
  const twin = run.glossed.twin?.[run.glossed.layer.indexOf(place.layer)];
  return [header, columnsOf(
    [termsPanel(glossed), contextPanels(glossed)],
    [fitPanel(glossed, twin), card && besidePanel(card), tokensPanel(glossed), promotedPanel(glossed), tokenAblationPanel(glossed)],
  )];
}

function conceptCard(run, card, title, controls) {
  const { figures } = card;
  const disputed = figures.verdict !== "supported" && card.concepts.some(({ verdict }) => verdict === "supported");
  const header = cardHeader(title, figures.dead ? "dead" : !disputed && figures.verdict, controls, summaryOf(card));
  if (figures.dead) return header;
  return [header, columnsOf(
    [conceptsPanel(card), textsPanels(card)],
    [evidencePanel(card), histogramPanel(run, card), classesPanel(card), similarPanel(run, card), measuresPanel(card)],
  )];
}

/** The explorer shades a card when it is opened. */
async function shadeCard(card) {
  try {
    rows(await ask("shading", { id: card.id })).forEach((found, index) => Object.assign(card.examples[index], found));
  } catch (error) {
    card.shading = `Activations are not shaded. ${error.message}`;
  }
}

function glossSummary({ figures, terms }) {
  if (figures.verdict === "dead") return "It is the same at every token, so it has no gloss.";
  if (figures.verdict === "too rare to test") {
    return `It fires in ${counted(figures.texts, "held-out text")}, too few to test a gloss. ${terms.length ? "Take this one as a guess." : "Go by its peaks."}`;
  }
  return {
    strong: "Its gloss predicts it well, token by token, on texts that had no part in the gloss.",
    partial: "Its gloss predicts part of what it does. The misses show what is left out.",
    poor: "Its gloss predicts it poorly. Go by its peaks.",
  }[figures.verdict];
}

/** One common concept, such as a comma, can swamp the others when they are tested together. */
function summaryOf({ figures, concepts }) {
  if (figures.dead) return "It is the same on every text, so it has no concepts.";
  if (!figures.verdict) return concepts.length ? "Its concepts have not been tested." : "It has no concepts in this run.";
  const better = VERDICTS.slice(0, Math.min(VERDICTS.indexOf(figures.verdict), 2));
  const verdict = better.find((each) => concepts.some((concept) => concept.verdict === each));
  if (verdict) {
    const alone = concepts.filter((concept) => concept.verdict === verdict);
    const named = alone.map(({ concept, kind, auc }, index) =>
      [index > 0 && " and ", "“", h("bdi", { "data-kind": kind }, concept), `” (AUC ${score(auc)})`],
    );
    const how = `${alone.length > 1 ? "each predict" : "predicts"} it${verdict === "weak" ? " a little" : ""}`;
    return [named, ` ${how}. Taken together, its concepts are ${figures.verdict}, so do not rely on the others.`];
  }
  const held = counted(figures.support, "held-out text");
  return {
    supported: `Its concepts predict it, on the evidence of ${held}. It may respond to more than these.`,
    weak: `Its concepts predict it only a little, on the evidence of ${held}.`,
    unsupported: `There is no good evidence that its concepts predict it, from ${held}. Do not rely on them.`,
    "too rare to test": `Its concepts are in ${held}, too few to test them. Take them as a guess.`,
    "too common to test": `Its concepts are in ${held}, and too few texts lack them to test them.`,
  }[figures.verdict];
}
