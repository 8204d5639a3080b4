// What the Back button brings back. It is kept with the history's entry, and not in the address.
"use strict";

const recall = (name) => history.state?.[name];

function remember(name, value) {
  if (recall(name) !== value) history.replaceState({ ...history.state, [name]: value }, "");
}

/** Put a form's values into the address. If they are `changed`, what it showed is forgotten. */
function record(values, changed) {
  history.replaceState(changed ? { scroll: scrollY } : history.state, "", `#${new URLSearchParams(values)}`);
}

/** A <details> is remembered if it has a `data-key`. */
function reopen(root) {
  for (const details of root.querySelectorAll("details[data-key]")) {
    details.open = recall(`open ${details.dataset.key}`) ?? details.open;
  }
}

addEventListener("toggle", ({ target }) => target.dataset.key && remember(`open ${target.dataset.key}`, target.open), true);
reopen(document);
