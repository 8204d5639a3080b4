// Tables and long lists.
//
// A column has a `title` and a `cell(row)`. With `key(row)` it sorts: downwards at first, if it is
// `numeric`. A narrow screen leaves out the `minor` columns, unless the rows are sorted by one. If
// there is a `wide` column, it also stacks each row's cells, and names those that are not `bare`.
"use strict";

const LOOKS = ["numeric", "minor", "wide", "bare"];

const classOf = (column) => LOOKS.filter((look) => column[look]).join(" ").replace("numeric", "number") || null;

function tableRow(columns, row, index) {
  return h("tr", {}, columns.map((column) =>
    h("td", { class: classOf(column), "data-title": column.title }, column.cell(row, index)),
  ));
}

function tableOf(columns, headings, body) {
  const table = h("table", { class: columns.some(({ wide }) => wide) && "stacks" }, h("thead", {}, h("tr", {}, headings)), body);
  return h("div", { class: "scroll" }, table);
}

const headingOf = (column, title = column.title) => h("th", { scope: "col", class: classOf(column), title: column.help }, title);

function plainTable(rows, columns) {
  const body = h("tbody", {}, rows.map((row, index) => tableRow(columns, row, index)));
  return tableOf(columns, columns.map((column) => headingOf(column)), body);
}

/** Fill `list` with `size` of the items, or as many as it had under this `name`, and offer more. */
function paged(list, items, draw, { name, size }) {
  const status = h("span");
  const onclick = () => {
    extend(5 * size);
    remember(`shown ${name}`, list.children.length);
  };
  const more = h("p", { class: "more" }, status, h("button", { type: "button", onclick }, "Show more"));

  function extend(amount) {
    const first = list.children.length;
    for (const [index, item] of items.slice(first, first + amount).entries()) list.append(draw(item, first + index));
    reopen(list);
    more.hidden = list.children.length === items.length;
    status.textContent = `${count(list.children.length)} of ${count(items.length)} shown`;
  }

  extend(recall(`shown ${name}`) ?? size);
  return more;
}

/**
 * A table that sorts by any column, and says how it is sorted. `sort` is a title, with "-" before
 * it for downwards, and `onsort` is told of a new one. Without it, the rows are in the `order` named.
 */
function dataTable({ rows, columns, noun, name = noun, sort = "", order = "", onsort, size = 50 }) {
  const element = h("div");
  sort = recall(`sort ${name}`) ?? sort;

  function sortBy(column) {
    const first = column.numeric ? `-${column.title}` : column.title;
    sort = sort !== first ? first : column.numeric ? column.title : `-${column.title}`;
    remember(`sort ${name}`, sort);
    remember(`shown ${name}`, undefined);
    onsort?.(sort);
    draw();
    element.querySelector("[aria-sort] button").focus();
  }

  function draw() {
    const down = sort.startsWith("-");
    const chosen = columns.find((each) => each.key && each.title === sort.slice(down ? 1 : 0));
    const shown = columns.map((column) => (column === chosen ? { ...column, minor: false } : column));
    const headings = columns.map((column, index) => {
      const button = column.key && h("button", { type: "button", onclick: () => sortBy(column) }, column.title);
      const heading = headingOf(shown[index], button);
      if (column === chosen) heading.ariaSort = down ? "descending" : "ascending";
      return heading;
    });
    const direction = chosen?.numeric ? (down ? ", highest first" : ", lowest first") : down ? ", in reverse" : "";
    const by = chosen ? `by ${chosen.title}${direction}` : order;
    const body = h("tbody");
    element.replaceChildren(
      h("p", { class: "order", role: "status" }, rows.length ? counted(rows.length, noun) : `No ${noun} matches.`, rows.length > 1 && `, ${by}`),
      tableOf(shown, headings, body),
      paged(body, chosen ? sortedBy(rows, chosen.key, down) : rows, (row) => tableRow(shown, row), { name, size }),
    );
  }

  draw();
  return element;
}

/** Rows without a key go last, and ties keep their order. */
function sortedBy(rows, key, down) {
  const [keyed, others, sign] = [[], [], down ? -1 : 1];
  for (const row of rows) {
    const value = key(row);
    if (value == null) others.push(row);
    else keyed.push({ value, row });
  }
  keyed.sort((a, b) => (a.value < b.value ? -sign : a.value > b.value ? sign : 0));
  return keyed.map(({ row }) => row).concat(others);
}

function numberColumn(title, key, { format = number, ...rest } = {}) {
  return { title, key, cell: (row) => format(key(row)), numeric: true, ...rest };
}

const COLUMN_R = numberColumn("r", (row) => row.r, {
  format: (r) => (r == null ? MISSING : meter(score(r), r)),
  help: "Pearson's r between the gloss and the unit",
});
