"""What an edit of the state does."""

from functools import partial

from ..forms import bars, lines
from ..section import Section

SECTIONS = [
    Section(
        name="interventions",
        title="Editing a feature of the subject",
        reading="Accuracy on the verb after one edit: towards the true value, towards "
        "the wrong one, or as far in a random direction. If the first helps, the second harms and "
        "the third does neither, the network uses what the probes read. The true edit is told the "
        "answer, so it does not make a better model.",
        query="""
            SELECT
                diagnosis, if(edit = 'none', edit, edit || ', eta ' || eta) AS edit,
                accuracy, low, high
            FROM interventions WHERE subset IS NULL ORDER BY diagnosis, rowid
        """,
        draw=partial(bars, category="edit", value="accuracy", interval=("low", "high")),
        each="diagnosis",
        table="""
            SELECT
                diagnosis, edit, eta, items, accuracy, repaired, broken,
                verb_change AS "verb moves (bits)", other_change AS "other words move (bits)"
            FROM interventions WHERE subset IS NULL ORDER BY diagnosis, rowid
        """,
    ),
    Section(
        name="intervention_words",
        title="What an edit does to the other words",
        reading="How far each word's surprisal moves, either way, on average. An edit that touches "
        "only the feature moves the verb, at 0, and little else. This is at the largest eta.",
        query="""
            SELECT
                diagnosis, edit, position - verb AS "words after the verb",
                avg(abs(change)) AS "change (bits)"
            FROM intervention_words JOIN _verbs USING (diagnosis, item_id)
            SEMI JOIN (SELECT diagnosis, max(eta) AS eta FROM interventions GROUP BY ALL)
                USING (diagnosis, eta)
            WHERE edit <> 'none' AND abs(position - verb) <= 8 AND change IS NOT NULL
            GROUP BY 1, 2, 3 ORDER BY 1, list_position(['true', 'wrong', 'random'], edit), 3
        """,
        draw=partial(lines, x="words after the verb", y="change (bits)", by="edit"),
        each="diagnosis",
    ),
]
