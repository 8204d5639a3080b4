"""The sections on contextual decomposition."""

from functools import partial

from ..forms import bars, heat_map
from ..section import Section

SECTIONS = [
    Section(
        name="contributions",
        title="What each token contributes",
        reading="A row is a token, the starting state or the biases. A cell is what that adds to "
        "the logit of the column's word, or to the right verb's lead after the column's token. "
        "Rows do not add up to the logit. These are the first texts of up to 40 tokens, or the "
        "first pair of each condition.",
        query="""
            WITH shown AS (
                SELECT diagnosis, item_id FROM _decomposed WHERE len(ids) <= 40
                QUALIFY row_number() OVER (PARTITION BY diagnosis, condition ORDER BY item_id)
                    <= if(rival IS NULL, 3, 1)
                ORDER BY diagnosis, item_id LIMIT 12
            )
            SELECT
                concat(diagnosis, ', item ', item_id, ': ', text, ' ' || word || ' / ' || rival)
                    AS item,
                focus_id, if(focus IS NULL, '(' || kind || ')', focus) AS focus, position,
                if(rival IS NULL AND word IS NOT NULL, word, token) AS token, contribution
            FROM contributions SEMI JOIN shown USING (diagnosis, item_id)
            WHERE kind <> 'subject'
            ORDER BY diagnosis, item_id, focus_id, position
        """,
        draw=partial(
            heat_map,
            x="position",
            y="focus_id",
            value="contribution",
            ticks="token",
            y_ticks="focus",
        ),
        each="item",
    ),
    Section(
        name="decomposed_agreement",
        title="Where the verb's number comes from",
        reading="How often the right verb wins by the whole logits, by what the subject "
        "contributes, and by what the biases do. The number for which the biases win is the "
        "network's default.",
        query="""
            SELECT
                diagnosis, concat_ws(' ', suite, condition) AS condition,
                unnest(['whole', 'subject', 'biases']) AS "by",
                unnest([accuracy, by_subject, by_biases]) AS accuracy
            FROM decomposed_agreement
        """,
        draw=partial(
            bars, category="condition", value="accuracy", by="by", reference=(0.5, "chance")
        ),
        each="diagnosis",
    ),
]
