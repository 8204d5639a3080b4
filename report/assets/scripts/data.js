// The run's data. Each file in data/ is a script that calls `provide`, as file:// allows no fetch.
"use strict";

const provided = new Map();
const loading = new Map();

function provide(name, data) {
  provided.set(name, data);
}

async function load(name) {
  if (!provided.has(name) && !loading.has(name)) {
    const request = new Promise((resolve, reject) => {
      const onerror = () => {
        loading.delete(name);
        reject(new Refusal(`Cannot load data/${name}.js. A report needs all of its folder.`));
      };
      document.head.append(h("script", { src: `data/${name}.js`, onload: resolve, onerror }));
    });
    loading.set(name, request);
  }
  await loading.get(name);
  return provided.get(name);
}

/** From an object of columns to an array of objects. */
function rows(columns, first = 0, end = Object.values(columns)[0].length) {
  const names = Object.keys(columns);
  const found = [];
  for (let index = first; index < end; index++) {
    const row = {};
    for (const name of names) row[name] = columns[name][index];
    found.push(row);
  }
  return found;
}

// A numbering, as in numbering.py, is of all the run's units, of the swept or of the glossed.

const sizeOf = (numbering) => sum(numbering.units);

function placeOf(numbering, id) {
  const depth = numbering.first.findLastIndex((first) => first <= id);
  const place = id - numbering.first[depth];
  return { layer: numbering.layer[depth], unit: numbering.chosen[depth]?.[place] ?? place };
}

/** Null if the numbering lacks the unit. */
function idOf(numbering, layer, unit) {
  const depth = numbering.layer.indexOf(layer);
  const place = numbering.chosen[depth]?.indexOf(unit) ?? unit;
  return place >= 0 && place < numbering.units[depth] ? numbering.first[depth] + place : null;
}

/** Put a question to the explorer's server. */
async function ask(route, question) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" } };
  const response = await fetch(`ask/${route}`, { ...request, body: JSON.stringify(question) }).catch(() => {
    throw new Refusal("The explorer does not answer. Is it still running?");
  });
  if (!response.ok) throw new Refusal(await response.text());
  return response.json();
}
