// What is wrong with the layout of a page, as a list of sentences.
(() => {
  const faults = [];
  const shown = (element) => element.checkVisibility();
  const page = document.documentElement;
  if (page.scrollWidth > page.clientWidth) faults.push(`too wide: ${page.scrollWidth}`);

  // A word of up to 23 letters fits on any line.
  const [nodes, range] = [document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), new Range()];
  while (nodes.nextNode()) {
    if (nodes.currentNode.parentElement.closest("svg")) continue;
    for (const { 0: word, index } of nodes.currentNode.data.matchAll(/\b[a-z]{2,23}\b/gi)) {
      range.setStart(nodes.currentNode, index);
      range.setEnd(nodes.currentNode, index + word.length);
      const lines = [...range.getClientRects()].filter(({ width }) => width).map(({ top }) => top);
      if (new Set(lines).size > 1) faults.push(`broken word: ${word}`);
    }
  }

  // A number stands under its heading, or else has its name beside it.
  for (const cell of [...document.querySelectorAll("table:has(thead) td.number")].filter(shown)) {
    const heading = cell.closest("table").tHead.rows[0].cells[cell.cellIndex];
    const { content, display } = getComputedStyle(cell, "::before");
    const under = getComputedStyle(cell).display === "table-cell" && shown(heading);
    if (!under && (content === "none" || display === "none")) faults.push(`unnamed cell: ${heading.textContent}`);
  }

  for (const text of [...document.querySelectorAll("svg text")].filter((each) => shown(each) && each.textContent.length > 3)) {
    const { width, height } = text.getBoundingClientRect();
    if (Math.min(width, height) < 9) faults.push(`small text: ${text.textContent}`);
  }
  return [...new Set(faults)];
})()
