// A form of filters, kept in the address so that a view can be linked to and gone back to.
"use strict";

/** Call `show` with the form's values and `sort`, and a function that records a new sort. */
function onFilters(show) {
  const form = document.getElementById("filters");
  let sort = "";

  function record() {
    const values = [...new FormData(form), ["sort", sort]].filter(([, value]) => value);
    history.replaceState(null, "", `#${new URLSearchParams(values)}`);
    return Object.fromEntries(values);
  }

  function update() {
    show(record(), (chosen) => {
      sort = chosen;
      record();
    });
  }

  function restore() {
    const stored = new URLSearchParams(location.hash.slice(1));
    for (const field of form.elements) field.value = stored.get(field.name) ?? "";
    sort = stored.get("sort") ?? "";
    update();
  }

  form.addEventListener("input", update);
  form.addEventListener("submit", (event) => event.preventDefault());
  addEventListener("hashchange", restore);
  onKey("/", () => form.elements[0].focus());
  if (location.hash) restore();
  else update(); // with whatever was typed while the data loaded
}
