// A form that puts a question to the explorer. It is kept in the address, for the Back button.
"use strict";

/** Show what `answer` makes of the form's values: on Enter, and when a choice changes. */
function onQuestion(answer) {
  const form = document.getElementById("question");
  const show = viewer(answer, "Asking the model…");

  function submit(changed = true) {
    if (!form.checkValidity()) return;
    const values = [...new FormData(form)].filter(([, value]) => value);
    record(values, changed);
    show(Object.fromEntries(values));
  }

  function restore() {
    const stored = new URLSearchParams(location.hash.slice(1));
    for (const field of form.querySelectorAll("[name]")) {
      if (field.type === "checkbox") field.checked = stored.has(field.name);
      else field.value = stored.get(field.name) ?? "";
    }
    submit(false);
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    submit();
  });
  form.addEventListener("change", ({ target }) => target.matches("select, [type=checkbox]") && submit());
  form.querySelector("textarea")?.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  });
  addEventListener("hashchange", restore);
  if (location.hash) restore();
}
