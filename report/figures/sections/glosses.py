"""How far the glosses hold."""

from functools import partial

from ....analysis.scripts import script
from ..forms import bars
from ..section import Section
from ..style import BLUE, GREY, ORANGE

SECTIONS = [
    Section(
        name="glosses",
        title="Glosses beside their baselines",
        reading="Each layer's mean r on held-out texts, over the units that could be tested. Where "
        "the gloss beats a table of tokens, its units depend on context. Only its lead over "
        "the untrained twin, if the run has one, is owed to training.",
        query=f"""
            SELECT layer, rule, r AS "mean r" FROM (
                SELECT
                    layer, depth, unnest(['gloss', 'token table', 'untrained twin']) AS rule,
                    unnest(["mean r", "token table", "untrained twin"]) AS r
                FROM ({script("summaries/glosses")}) JOIN _gloss_layers USING (layer)
            ) WHERE r IS NOT NULL ORDER BY depth, rule
        """,
        draw=partial(
            bars, category="layer", value="mean r", by="rule", colours=[BLUE, ORANGE, GREY]
        ),
    ),
]
