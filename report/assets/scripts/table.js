// A table that sorts by any column, and draws a page of its rows at a time.
"use strict";

/**
 * A column has a `title` and a `cell(row)`. With `key(row)` it sorts: downwards at first, if it is
 * `numeric`. `sort` is a title, with "-" before it for downwards; `onsort` is told of a new one.
 * A narrow screen leaves out the `minor` columns.
 */
function dataTable({ rows, columns, sort = "", onsort, noun = "row", size = 50 }) {
  const body = h("tbody");
  const status = h("span", { role: "status" });
  const more = h("button", { type: "button", onclick: () => extend(4 * size) }, "Show more");
  const headings = columns.map(heading);
  let sorted = rows;

  function heading(column) {
    const onclick = () => {
      const first = column.numeric ? `-${column.title}` : column.title;
      sort = sort !== first ? first : column.numeric ? column.title : `-${column.title}`;
      onsort?.(sort);
      arrange();
    };
    const title = column.key ? h("button", { type: "button", onclick }, column.title) : column.title;
    return h("th", { scope: "col", class: classOf(column), title: column.help }, title);
  }

  function arrange() {
    const down = sort.startsWith("-");
    const column = columns.find((each) => each.key && each.title === sort.slice(down ? 1 : 0));
    sorted = column ? sortedBy(rows, column.key, down) : rows;
    headings.forEach((element, index) => {
      element.ariaSort = columns[index] !== column ? null : down ? "descending" : "ascending";
    });
    body.replaceChildren();
    extend(size);
  }

  function extend(amount) {
    for (const row of sorted.slice(body.rows.length, body.rows.length + amount)) {
      body.append(h("tr", {}, columns.map((column) => h("td", { class: classOf(column) }, column.cell(row)))));
    }
    more.hidden = body.rows.length === rows.length;
    const shown = more.hidden ? "" : `${count(body.rows.length)} of `;
    status.textContent = rows.length ? shown + counted(rows.length, noun) : `No ${noun} matches.`;
  }

  arrange();
  const table = h("table", {}, h("thead", {}, h("tr", {}, headings)), body);
  return h("div", {}, h("div", { class: "scroll" }, table), h("p", { class: "more" }, status, more));
}

const classOf = (column) => [column.numeric && "number", column.minor && "minor"].filter(Boolean).join(" ") || null;

/** Rows without a key go last, and ties keep their order. */
function sortedBy(rows, key, down) {
  const keyed = rows.map((row) => [key(row), row]);
  const compare = (a, b) => (a < b ? -1 : a > b ? 1 : 0) * (down ? -1 : 1);
  keyed.sort(([a], [b]) => (a == null) - (b == null) || compare(a, b));
  return keyed.map(([, row]) => row);
}

function numberColumn(title, key, { format = number, ...rest } = {}) {
  return { title, key, cell: (row) => format(key(row)), numeric: true, ...rest };
}
