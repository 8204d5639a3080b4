"""What `show` prints of glosses."""

import re
import shutil

import pytest

from support import query, small_corpus
from unitgloss.cli.terminal.glosses import SHADES, _in_context
from unitgloss.cli.terminal.tables import score
from unitgloss.jobs import explain, gloss

TEXTS = [f"{text} \x1b[31m[bold]" for text in small_corpus(150)]


@pytest.fixture(scope="module")
def glossed(tiny, tmp_path_factory):
    db = tmp_path_factory.mktemp("glossed") / "run.duckdb"
    return gloss(tiny, TEXTS, db, units="conv0:1,conv1:2,conv1:5", terms=3)


@pytest.fixture(scope="module")
def both(tiny, glossed):
    db = shutil.copy(glossed, glossed.with_name("both.duckdb"))
    return explain(tiny, TEXTS, db, parser="ngram", layers="conv1")


def test_the_summary_and_a_layers_table_give_each_r(glossed, cli):
    [(mean,)] = query(glossed, "SELECT avg(r) FROM glosses WHERE layer = 'conv1'")
    summary = cli("show", glossed)[1]
    assert re.search(rf"conv1 +2 .* {mean:.3f}", summary)
    assert "unfinished" not in summary
    rows = query(glossed, "SELECT unit, r FROM glosses WHERE layer = 'conv1' ORDER BY r_low DESC")
    listed = re.findall(r"^ *(\d+) .* (\S+) +\S+ *$", cli("show", glossed, "conv1")[1], re.M)
    assert listed == [(str(unit), f"{r:.3f}") for unit, r in rows]


def test_a_card_leads_with_the_gloss_and_marks_each_peak(glossed, cli):
    unit = "WHERE layer = 'conv1' AND unit = 5"
    [(words, r)] = query(glossed, f"SELECT gloss, r FROM glosses {unit}")
    card = cli("show", glossed, "conv1", 5)[1]
    assert card.splitlines()[:2] == ["conv1, unit 5", f"gloss: {words}"]
    assert f"r {r:.3f}" in card.splitlines()[2]
    assert "\x1b" not in card
    peaks = (
        f"SELECT rank, text_id, text[start + 1 : stop] FROM peaks JOIN texts USING (text_id) {unit}"
    )
    for rank, text_id, word in query(glossed, peaks):
        shown = re.escape(word.strip().replace("\x1b", "\ufffd"))
        assert re.search(rf"^{rank} .* {text_id} .*\[{shown}\]", card, re.M)


def test_a_peak_at_a_later_byte_of_a_character_is_marked_and_shaded():
    sites = {"starts": [0, 0, 1, 2], "stops": [1, 2, 2, 3], "activations": [-1, 0, 3, 0]}
    shown = _in_context({"text": "北京人好", "start": 1, "stop": 2, **sites}, highest=3)
    assert shown.plain == "北[京]人…"
    assert shown.spans == [(2, 3, SHADES[-1])]


def test_glosses_and_concepts_of_different_units_share_a_run(both, cli):
    def parts(*place):
        out = cli("show", both, *place)[1]
        return [part for part in ("gloss: ", "selectivity") if part in out]

    assert parts("conv1", 5) == ["gloss: ", "selectivity"]
    assert parts("conv0", 1) == ["gloss: "]
    assert parts("conv1", 0) == ["selectivity"]
    assert len(re.findall(r"^unit ", cli("show", both, "conv1")[1], re.M)) == 2


def test_what_a_run_lacks_is_named(glossed, both, cli):
    assert "no unit 0 of conv1" in cli("show", glossed, "conv1", 0)[2]
    assert "no unit" in cli("show", glossed, "conv1", 10**40)[2]
    assert "Its layers are conv0, conv1" in cli("show", both, "conv9")[2]


def test_a_score_does_not_round_up_to_a_threshold_that_it_missed():
    shown = [f"{score(value):.3f}" for value in (0.6997, 0.7, 0.59999, 0.6504, 0.9999)]
    assert shown == ["0.699", "0.700", "0.599", "0.650", "1.000"]
