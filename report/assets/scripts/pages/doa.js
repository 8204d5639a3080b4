// The explorer's page for a typed concept.
"use strict";

const FEWEST_TEXTS = 10; // that a test needs, as in the run's verdicts

const index = loadIndex();

function strengthOf(unit, doa) {
  if (unit.verdict === "dead" || doa == null) return null;
  return (doa - unit.mean_activation) / (unit.max_activation - unit.mean_activation);
}

/** What the ranking rests on. */
function grounds({ support, texts, chance, units }, run) {
  const byStrength = "So the units are ranked by strength alone, which often puts first a unit that detects something else.";
  if (support == null) return notice("The run's activations are missing. ", byStrength);
  const among = `It is in ${count(support)} of ${texts < run.texts ? `${count(texts)} sampled` : `the corpus's ${count(texts)}`} texts`;
  if (!units.auc) return notice(among, support ? ", and no text of like length lacks it. " : ". ", byStrength);
  const reading = `AUC is the chance that one of those drives the unit more than a text of like length without it. By luck alone, the best of all these units may reach ${number(chance)}.`;
  if (Math.min(support, texts - support) < FEWEST_TEXTS) return notice(among, ", too few to test it, so take the order as a guess. ", reading);
  if (units.auc.every((auc) => auc < chance)) return notice(among, ". ", reading, " None does better, so the order means little.");
  return hint(among, ". ", reading);
}

onQuestion(async ({ concept, layer }) => {
  const [{ run, swept }, answer] = await Promise.all([index, ask("doa", { concept })]);
  const { doa, auc } = answer.units;
  const typed = swept.map((unit, id) => ({ ...unit, doa: doa[id], auc: auc?.[id], strength: strengthOf(unit, doa[id]) }));
  const rows = sortedBy(typed.filter((unit) => !layer || unit.layer === layer), (row) => row.strength, true);
  const columns = [
    COLUMNS.unit,
    auc && COLUMNS.auc,
    numberColumn("Strength", (row) => row.strength),
    numberColumn("DoA", (row) => row.doa, { minor: true }),
    swept.some((unit) => unit.gloss) && { ...COLUMNS.gloss, title: "Its own gloss" },
    swept.some((unit) => unit.concepts.length) && { ...COLUMNS.concepts, title: "Its own concepts" },
  ];
  return [
    answer.warnings.map((warning) => notice(warning)),
    panel(["Units for “", h("bdi", { "data-kind": answer.kind }, answer.concept), "”"],
      grounds(answer, run),
      dataTable({ rows, columns: columns.filter(Boolean), sort: auc ? "-AUC" : "-Strength", noun: "unit" }),
    ),
  ];
});
