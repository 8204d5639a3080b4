// The panels of a gloss, other than its texts. A panel with nothing to show returns false.
"use strict";

const HEADLINE = 3; // terms, as in the table `glosses`

const isTested = ({ verdict }) => ["strong", "partial", "poor"].includes(verdict);

function termsPanel({ terms, figures }) {
  const term = ({ string, weight }, index) => h("p", { class: "term" },
    h("span", { class: "rank" }, index + 1),
    h("span", { class: weight < 0 ? "gloss quiet" : index < HEADLINE ? "gloss leading" : "gloss" }, weight < 0 && "lower: ", termText(string)),
  );
  const columns = [
    { title: "Term", cell: term, wide: true },
    numberColumn("Weight", (row) => row.weight, { format: signed, help: "What it adds to the prediction, where it holds" }),
    ...(isTested(figures) ? [{ ...COLUMN_R, title: "r so far", help: "Of the gloss that ends with this term" }] : []),
  ];
  const body = h("tbody");
  const more = paged(body, terms, (row, index) => tableRow(columns, row, index), { name: "terms", size: HEADLINE + 1 });
  return h("section", { class: "panel first terms" },
    h("h2", {}, "Gloss"),
    terms.length ? [tableOf(columns, columns.map((column) => headingOf(column)), body), more] : hint("No term predicts it."),
  );
}

function fitPanel({ figures, labels }, twin) {
  const tested = isTested(figures);
  const line = (name, r, title) => r != null && h("li", { title }, h("span", {}, name), meter(score(r), r));
  const own = ({ label, source, r }) =>
    source === "concepts" ? line("Its concepts", r, "As one rule, token by token") : line(["Your label ", h("bdi", {}, `“${label}”`)], r);
  return h("section", { class: "panel first" },
    h("h2", {}, "Fit on held-out texts"),
    tested && [
      h("p", { class: "score" }, "r ", h("b", {}, score(figures.r)), " ", quiet(`95%: ${score(figures.r_low)} to ${score(figures.r_high)}`)),
      h("ul", { class: "ranking rivals" },
        line("This gloss", figures.r),
        line("A table of tokens", figures.table_r, "How much the token alone decides"),
        line("Untrained twin, layer mean", twin, "The same architecture with random weights"),
        labels.map(own),
      ),
    ],
    facts([
      ...(tested ? precisionFacts(figures) : []),
      ["Tokens above 0", share(figures.density)],
      ["Texts in which it fires", count(figures.texts)],
    ]),
  );
}

/** The paper's concepts, in brief. The second half of the card has the rest. */
function besidePanel({ concepts }) {
  const item = (row) => h("li", {}, conceptChip({ ...row, doubted: row.verdict && row.verdict !== "supported" }), row.verdict && verdictBadge(row.verdict));
  return concepts.length > 0 && h("section", { class: "panel first" },
    h("h2", {}, "Concepts"),
    hint("By the paper's method, on whole texts. Their evidence is below."),
    h("ul", { class: "ranking" }, concepts.map(item)),
  );
}

function tokensPanel({ tokens, figures }) {
  const highest = Math.max(...tokens.map(({ value }) => value - figures.origin));
  const item = ({ token, value, sites }) =>
    h("li", { title: counted(sites, "site") }, tokenText(token), meter(number(value), (value - figures.origin) / highest));
  return tokens.length > 0 && panel("Top tokens", hint("By its mean activation at each."), h("ul", { class: "ranking" }, tokens.map(item)));
}

function promotedPanel({ promoted }) {
  const group = (title, sign) => {
    const found = promoted.filter(({ value }) => sign * value > 0);
    const items = found.map(({ token, value }) => h("li", { title: `logit ${signed(value)}` }, tokenText(token)));
    return found.length > 0 && [h("h3", {}, title), h("ul", { class: "chips" }, items)];
  };
  return promoted.length > 0 && panel("Next tokens",
    hint("By the direct path to the output only. Later blocks may use it otherwise."),
    group("It promotes", 1),
    group("It suppresses", -1),
  );
}

function tokenAblationPanel({ ablation }) {
  const random = (key) => ({ title: control("random unit"), key });
  const error = (key) => ({ title: control("standard error"), key, format: number });
  const measures = [
    { title: "Tokens", key: "tokens", format: count },
    { title: "Loss", key: "loss_change" },
    random("random_loss_change"),
    error("standard_error"),
    { title: "Promoted", key: "promoted_change" },
    random("random_promoted_change"),
    error("promoted_standard_error"),
    { title: "Suppressed", key: "suppressed_change" },
    random("random_suppressed_change"),
  ];
  const where = (row) => ({ title: row.fires ? "It fires" : "Silent", numeric: true, cell: ({ key, format = signed }) => format(row[key]) });
  return ablation.length > 0 && panel("Without it",
    hint("The change, in nats, in the next token's loss and in the log-probability of its tokens."),
    plainTable(measures.filter(({ key }) => ablation.some((row) => row[key] != null)), [{ title: "Where", cell: ({ title }) => title }, ...ablation.map(where)]),
  );
}
