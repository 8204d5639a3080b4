// The explorer's page for a typed concept.
"use strict";

const index = loadIndex();

function strengthOf(unit, doa) {
  if (unit.verdict === "dead" || doa == null) return null;
  return (doa - unit.mean_activation) / (unit.max_activation - unit.mean_activation);
}

onQuestion(async ({ concept, layer }) => {
  const [{ units }, answer] = await Promise.all([index, ask("doa", { concept })]);
  const rows = units
    .map((unit, id) => ({ ...unit, typed: answer.units.doa[id], strength: strengthOf(unit, answer.units.doa[id]) }))
    .filter((unit) => !layer || unit.layer === layer);
  const strongest = rows.reduce((most, row) => Math.max(most, row.strength), 1);
  const columns = [
    COLUMNS.unit,
    numberColumn("DoA", (row) => row.typed),
    numberColumn("Strength", (row) => row.strength, { format: (value) => meter(number(value), value / strongest) }),
    ...(units.some((unit) => unit.concepts.length) ? [
      { ...COLUMNS.concepts, title: "Its own concepts" },
      numberColumn("First one's DoA", (row) => row.doa, { minor: true }),
      { ...COLUMNS.verdict, minor: true },
    ] : []),
  ];
  return panel(["Units for “", h("bdi", {}, answer.concept), "”"], dataTable({ rows, columns, sort: "-Strength", noun: "unit" }));
});
