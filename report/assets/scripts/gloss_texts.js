// A gloss's examples: the activation behind each token, and the prediction as a bar beneath it.
"use strict";

/** An example's sites. Their `value` and `predicted` are distances from the unit's `origin`. */
function sitesOf(example, { terms, figures }) {
  const values = decodeShading(example);
  return example.patterns.split(",").map((pattern, index) => {
    const holding = terms.filter((_, rank) => (Number(pattern) >> rank) & 1);
    const focus = index === example.place;
    return {
      start: example.starts[example.first + index],
      end: example.stops[example.first + index],
      value: focus ? example.activation - figures.origin : values[index],
      predicted: figures.intercept + sum(holding.map(({ weight }) => weight)) - figures.origin,
      holding,
      focus,
    };
  });
}

/** The tokens of one character share its span. The focus, or else the strongest, stands for them. */
function sitesPassage(text, sites, scale, { signed, origin }) {
  const [first, last] = [sites[0].start, sites.at(-1).end];
  const characters = Array.from(text);
  const strongest = sortedBy(sites, (site) => (site.focus ? Infinity : Math.abs(site.value)), true);
  const runs = [];
  let start = first;
  for (const { segment } of graphemes.segment(characters.slice(first, last).join(""))) {
    const end = start + Array.from(segment).length;
    const site = strongest.find((each) => each.start < end && start < each.end);
    if (runs.length && runs.at(-1).site === site) runs.at(-1).text += segment;
    else runs.push({ site, text: segment });
    start = end;
  }
  const element = ({ site, text }) => {
    const bar = signed ? site.predicted : Math.max(site.predicted, 0);
    const part = (value) => Math.min(Math.abs(value) / scale, 1).toFixed(3);
    const title = [`about ${number(site.value + origin)}, predicted ${number(site.predicted + origin)}`, ...site.holding.map(({ string }) => string)];
    const looks = ["site", site.value > 0 && "up", site.value < 0 && "down", bar < 0 && "below", site.focus && "focus"];
    return h("span", { class: looks.filter(Boolean).join(" "), style: `--share: ${part(site.value)}; --bar: ${part(bar)}`, title: title.join("\n") }, text);
  };
  return h("p", { class: "passage sites", dir: "auto" },
    first > 0 && "…\u00a0", runs.map((run) => (run.site ? element(run) : run.text)), last < characters.length && "\u00a0…",
  );
}

function contextItem(example, scale, { figures, terms }) {
  const { predicted, holding } = example.sites[example.place];
  const ranks = holding.map((term) => terms.indexOf(term) + 1).join(", ");
  const notes = [
    example.miss && h("b", {}, `predicted ${example.miss}`),
    terms.length > 0 && ["no term holds", `term ${ranks} holds`, `terms ${ranks} hold`][Math.min(holding.length, 2)],
    example.label && ["class ", h("bdi", {}, example.label)],
    `${example.held_out ? "held-out" : "fitting"} text ${example.text_id}`,
  ];
  return h("li", {},
    h("p", { class: "margin" },
      h("b", { title: "Its activation at the bold token" }, number(example.activation)),
      h("span", { class: "quiet", title: "What its gloss predicts there" }, `gloss ${number(predicted + figures.origin)}`),
    ),
    sitesPassage(example.text, example.sites, scale, figures),
    notesOf(notes),
  );
}

function contextPanels(glossed) {
  const { examples, figures } = glossed;
  for (const example of examples) example.sites = sitesOf(example, glossed);
  const scale = Math.max(...examples.map(({ peak }) => peak)) || 1;
  const list = (found) => h("ol", { class: "examples" }, found.map((example) => contextItem(example, scale, glossed)));
  const [peaks, misses, lower] = [({ level }) => level === 1, ({ miss }) => miss, ({ level }) => level && level < 1].map((test) => examples.filter(test));
  const some = h("ol", { class: "examples" });
  const key = h("span", { class: "keys" }, shadingKey(scale, figures.signed, figures.origin), h("span", { class: "key" }, "Prediction", h("i", { class: "wedge" })));
  return [
    peaks.length > 0 && h("section", { class: "panel" },
      h("header", {}, h("h2", {}, "Peaks"), key),
      some,
      paged(some, peaks, (example) => contextItem(example, scale, glossed), { name: "peaks", size: 5 }),
    ),
    isTested(figures) && glossed.terms.length > 0 && panel("Worst misses",
      hint(misses.length ? "The held-out tokens at which the gloss is furthest off, either way." : "At no held-out token is the gloss off by over an eighth of the unit's range."),
      misses.length > 0 && list(misses),
    ),
    lower.length > 0 && panel("Lower in its range", list(lower)),
  ];
}
