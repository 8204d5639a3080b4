// A card in a notebook's frame, which grows to fit it where the notebook allows.
"use strict";

viewer(async () => cardOf(await load("run"), { layer: view.dataset.layer, unit: Number(view.dataset.unit) }))();

new ResizeObserver(() => {
  if (window.frameElement) frameElement.style.height = `${document.body.offsetHeight + 1}px`;
}).observe(document.body);
