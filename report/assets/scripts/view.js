// Filling the page's `#view`, and following the address and the keys.
"use strict";

const view = document.getElementById("view");

/** A mistake of the reader's, or a missing file. Any other error is a fault, and is logged too. */
class Refusal extends Error {}

function explain(error) {
  if (!(error instanceof Refusal)) console.error(error);
  return h("p", { class: "notice", role: "alert" }, error.message);
}

/** A function that fills the view with what `make` gives, or with its error. The last call wins. */
function viewer(make, waiting = "Loading…") {
  const status = h("p", { class: "waiting", role: "status" });
  let latest = 0;
  view.before(status);
  trackScroll();
  return async (...parameters) => {
    const call = ++latest;
    view.ariaBusy = "true";
    status.textContent = waiting;
    const content = await (async () => make(...parameters))().catch(explain);
    if (call !== latest) return;
    view.replaceChildren(...h("div", {}, content).childNodes);
    status.textContent = "";
    scrollTo(0, recall("scroll") ?? 0);
    view.ariaBusy = null;
  };
}

/** The browser would go back to a position before the view has been filled. */
function trackScroll() {
  let timer;
  const save = () => {
    clearTimeout(timer);
    if (!view.ariaBusy) remember("scroll", scrollY);
  };
  history.scrollRestoration = "manual";
  addEventListener("click", save, true);
  addEventListener("popstate", () => clearTimeout(timer)); // or it would save to the wrong entry
  addEventListener("scroll", () => {
    clearTimeout(timer);
    timer = setTimeout(save, 150);
  });
}

/** Call `show` with the parts of the address after its "#": now, and whenever they change. */
function onHash(show) {
  const decode = (part) => new URLSearchParams(`p=${part.replace(/[+&]/g, encodeURIComponent)}`).get("p");
  const call = () => show(location.hash.slice(1).split("/").map(decode));
  addEventListener("hashchange", call);
  call();
}

/** Call `act` when a key is pressed outside the fields of a form. */
function onKey(key, act) {
  addEventListener("keydown", (event) => {
    const typing = event.target.closest("input, select, textarea");
    if (event.key !== key || typing || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    act();
  });
}

function setTitle(title) {
  document.title = `${title} · ${document.querySelector(".brand bdi").textContent}`;
}
