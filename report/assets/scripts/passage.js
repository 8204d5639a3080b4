// A text, with activations shaded under its characters and concepts underlined.
// Offsets count code points, as Python's do. JavaScript's own would be off after an emoji.
"use strict";

const LEVELS = 15; // these two are as in shading.py
const ZERO = "n".codePointAt(0);

const graphemes = new Intl.Segmenter();

/** The activation under each character, from the form in which it is stored. */
function decodeShading({ peak, levels }) {
  return levels == null ? null : Array.from(levels, (level) => ((level.codePointAt(0) - ZERO) / LEVELS) * peak);
}

/** `values` are shaded fully at `scale`. Each of `marks` has a `colour`, a `start` and an `end`. */
function passage(text, { values = null, scale = 1, marks = [] } = {}) {
  const element = h("p", { class: "passage", dir: "auto" });
  let [parent, underlined] = [element, ""];
  for (const run of runsOf(text, values, marks)) {
    if (String(run.colours) !== underlined) {
      underlined = String(run.colours);
      parent = run.colours.reduce((outer, colour) => outer.appendChild(underline(colour)), element);
    }
    parent.append(run.value ? shaded(run.text, run.value, scale) : run.text);
  }
  return element;
}

/** Stretches that look alike. None ends inside what a reader takes for one character. */
function runsOf(text, values, marks) {
  const runs = [];
  let start = 0;
  for (const { segment } of graphemes.segment(text)) {
    const end = start + Array.from(segment).length;
    const value = (values?.slice(start, end) ?? []).reduce((a, b) => (Math.abs(b) > Math.abs(a) ? b : a), 0);
    const here = marks.filter((mark) => mark.start < end && start < mark.end);
    const colours = [...new Set(here.map((mark) => mark.colour))].sort((a, b) => a - b);
    const last = runs.at(-1);
    if (last?.value === value && String(last.colours) === String(colours)) last.text += segment;
    else runs.push({ text: segment, value, colours });
    start = end;
  }
  return runs;
}

function shaded(text, value, scale) {
  const style = `--share: ${Math.min(Math.abs(value) / scale, 1).toFixed(3)}`;
  return h("span", { class: value > 0 ? "up" : "down", style, title: `about ${number(value)}` }, text);
}

function shadingKey(scale, negative, origin = 0) {
  const ramp = h("i", { class: negative ? "ramp both" : "ramp" });
  return h("span", { class: "key" }, "Activation ", negative ? number(origin - scale) : "0", ramp, number(origin + scale));
}
