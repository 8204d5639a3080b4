// A form of filters, kept in the address so that a view can be linked to and gone back to.
"use strict";

/**
 * An element with what `make` gives for the form's values and `sort`, which follows the form. `make`
 * also gets a function that records a new sort.
 */
async function filtered(make) {
  const form = document.getElementById("filters");
  const element = h("div");
  let [sort, latest] = ["", 0];

  const values = () => [...new FormData(form), ["sort", sort]].filter(([, value]) => value);

  function onsort(chosen) {
    sort = chosen;
    record(values());
  }

  async function update(changed) {
    const call = ++latest;
    record(values(), changed);
    const content = await make(Object.fromEntries(values()), onsort).catch(explain);
    if (call === latest) element.replaceChildren(content);
  }

  function restore() {
    const stored = new URLSearchParams(location.hash.slice(1));
    for (const field of form.elements) field.value = stored.get(field.name) ?? "";
    sort = stored.get("sort") ?? "";
    return update(false);
  }

  form.addEventListener("input", () => update(true));
  form.addEventListener("submit", (event) => event.preventDefault());
  addEventListener("hashchange", restore);
  onKey("/", () => form.elements[0].focus());
  await (location.hash ? restore() : update(false)); // with whatever was typed while the data loaded
  return element;
}
