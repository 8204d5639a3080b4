"""The report, the explorer and the notebook's card, in Chromium.

The `page` fixture fails a test on any console error, and on any request to another host.
"""

import re
import shutil
import threading
from urllib.parse import quote

import duckdb
import pytest
from playwright.sync_api import expect

from awkward_runs import DEAD, ING, LABELS, LAYERS, RIV, TEXTS, UNKNOWN
from browser import LAYOUT_FAULTS, assert_fits_phones, panel, visit
from support import query, small_corpus
from unitgloss.analysis import open_run
from unitgloss.common import UserError
from unitgloss.jobs import explain, sweep, validate
from unitgloss.report import card, report
from unitgloss.report.explorer import routes, server
from unitgloss.report.explorer.command import explorer


@pytest.fixture(scope="module")
def site(awkward, tmp_path_factory):
    return report(awkward, tmp_path_factory.mktemp("site #1 é")).parent.as_uri() + "/"


def card_of(unit, layer=LAYERS[0]):
    return f"unit.html#{quote(layer, safe='')}/{unit}"


def column(page, number):
    return page.locator(f"tbody td:nth-child({number})")


def test_from_a_search_to_a_card_to_a_concept_and_back(site, page):
    page.goto(site + "index.html")
    page.get_by_role("link", name="Units", exact=True).click()
    expect(column(page, 1)).to_have_count(7)
    page.keyboard.press("/")
    page.keyboard.type("RIVer")
    page.get_by_label("Layer").select_option(LAYERS[0])
    expect(column(page, 1)).to_have_text([f"{LAYERS[0]} {RIV}"])
    column(page, 1).get_by_role("link").press("Enter")
    expect(page.locator("h1")).to_have_text(f"{LAYERS[0]} unit {RIV}")
    expect(page.locator(".card-title .verdict")).to_have_text("supported")

    page.get_by_role("link", name="river", exact=True).first.click()
    expect(page.locator("h1")).to_have_text("river")
    page.get_by_role("link", name=f"{LAYERS[0]} {RIV}").click()
    similar = page.locator("section", has_text="Similar units").locator(".unit").first
    layer, unit = similar.text_content().rsplit(" ", 1)
    similar.click()
    expect(page.locator("h1")).to_have_text(f"{layer} unit {unit}")

    for _ in range(4):
        page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("RIVer")
    expect(column(page, 1)).to_have_count(1)


def test_the_table_sorts_and_filters_as_sql_does(awkward, site, page):
    def expect_units(where, order):
        found = query(
            awkward,
            f"SELECT layer || ' ' || unit FROM units JOIN evidence USING (layer, unit) "
            f"JOIN layers USING (layer) WHERE {where} ORDER BY {order}, depth, unit",
        )
        expect(column(page, 1)).to_have_text([name for (name,) in found])

    page.goto(site + "units.html")
    page.get_by_role("button", name="Highest").press("Enter")
    expect_units("true", "max_activation DESC")
    page.get_by_role("button", name="Highest").click()
    expect_units("true", "max_activation")
    page.get_by_label("Verdict").select_option("supported")
    expect_units("verdict = 'supported'", "max_activation")
    page.get_by_label("Verdict").select_option("")
    page.get_by_label("Kind").select_option("phrase")
    phrases = "(layer, unit) IN (SELECT (layer, unit) FROM alignments WHERE kind = 'phrase')"
    expect_units(phrases, "max_activation")
    page.get_by_label("Score").select_option("Highest")
    page.get_by_label("At least").fill("0.3")
    page.reload()
    expect_units(f"{phrases} AND max_activation >= 0.3", "max_activation")


def test_a_search_lists_exact_matches_first_and_knows_the_mark_of_a_morpheme(awkward, site, page):
    aligned = query(awkward, "SELECT DISTINCT concept, kind FROM alignments")
    morpheme = min(concept for concept, kind in aligned if kind == "morpheme")
    page.goto(site + "concepts.html")
    for mark in ("#", "[#]"):
        page.get_by_role("searchbox").fill(mark + morpheme)
        expect(column(page, 1).first).to_have_text(morpheme)
        assert set(column(page, 2).all_text_contents()) == {"morpheme"}
    for typed, _ in aligned:
        page.get_by_role("searchbox").fill(typed)
        found = column(page, 1).all_text_contents()
        assert (found[0], len(found)) == (typed, sum(typed in each for each, _ in aligned))


def test_names_and_texts_show_as_typed(awkward, site, page):
    page.goto(site + "index.html")
    expect(page.locator("h1")).to_have_text("<b>model & co")
    expect(page.locator(".layers tbody th")).to_have_text(list(LAYERS))
    expect(page.locator("main")).to_contain_text("<i>corpus.csv")
    expect(page.locator("main")).to_contain_text("duplicate: 1")
    page.get_by_role("link", name=LAYERS[1], exact=True).click()
    expect(column(page, 1)).to_have_count(3)

    page.goto(site + card_of(UNKNOWN))
    expect(page.locator("h1")).to_have_text(f"{LAYERS[0]} unit {UNKNOWN}")
    assert set(TEXTS) <= set(page.locator(".passage").all_text_contents())
    assert set(page.locator(".notes bdi").all_text_contents()) == set(LABELS)
    hebrew = page.locator(".passage", has_text="שלום").first
    expect(hebrew).to_have_css("direction", "rtl")
    own = "SELECT concept FROM alignments WHERE layer = ? AND unit = ? ORDER BY rank"
    concepts = [concept for (concept,) in query(awkward, own, LAYERS[0], UNKNOWN)]
    expect(page.locator(".chip mark")).to_have_text(concepts)
    page.locator(".chip mark").first.click()
    expect(page.locator("h1")).to_have_text(concepts[0])

    page.goto(site + "figures.html")
    assert set(LAYERS) <= set(page.locator("svg text").all_text_contents())


def test_highlights_fall_on_the_right_characters_after_emoji(site, page):
    page.goto(site + card_of(ING))
    passage = page.locator(".passage", has_text=TEXTS[0]).first
    expect(passage.locator(".up")).to_have_text(["N", "n"])
    expect(passage.locator("mark[data-colour='0']")).to_have_text(["ING", "ing"])
    page.goto(site + card_of(UNKNOWN))
    expect(page.locator("h1")).to_contain_text(f"unit {UNKNOWN}")
    expect(passage.locator(".up")).to_have_text(["👨‍👩‍👧", "İİ", "🙂"])


def test_keys_step_through_the_units_and_a_wrong_link_is_explained(site, page):
    page.goto(site + card_of(ING))
    expect(page.locator("h1")).to_be_visible()
    page.keyboard.press("j")
    expect(page.locator("h1")).to_have_text(f"{LAYERS[0]} unit {DEAD}")
    expect(page.locator("main")).to_contain_text("the same on every text")
    for link in (card_of(4), "unit.html#%/0", "concept.html#word/%ff"):
        page.goto(site + link)
        expect(page.get_by_role("alert")).to_contain_text("his run has")


def test_every_page_fits_a_phone(site, page):
    names = ("index.html", "units.html", "concepts.html", "concept.html#word/river", "figures.html")
    for name in (*names, card_of(UNKNOWN), card_of(RIV)):
        visit(page, site + name)
        assert_fits_phones(page)


def test_the_check_for_phones_finds_what_it_is_for(site, page):
    visit(page, site + "units.html")
    page.add_style_tag(
        content=".chip { width: 2em } td::before { display: none } h1 { width: 400px }"
    )
    page.set_viewport_size({"width": 320, "height": 700})
    found = {fault.partition(":")[0] for fault in page.evaluate(LAYOUT_FAULTS)}
    assert found == {"broken word", "unnamed cell", "too wide"}


def test_a_table_says_how_it_is_sorted_and_shows_that_column(site, page):
    page.goto(site + "units.html")
    expect(page.locator(".order")).to_have_text("7 units, by AUC, highest first")
    shown = [float(each) for each in column(page, 4).all_text_contents() if each != "–"]
    assert shown == sorted(shown, reverse=True) and len(set(shown)) > 1
    page.get_by_role("searchbox").fill("i")
    expect(page.locator(".order")).to_contain_text("best match first, then by AUC")
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(site + "units.html#sort=Highest")
    expect(page.locator("td[data-title=Highest]").first).to_be_visible()
    expect(page.locator("td[data-title=DoA]").first).to_be_hidden()


def test_a_card_says_what_holds_and_rounds_no_score_past_its_verdict(awkward, page, tmp_path):
    """As if a comma had swamped the one unit's concepts, and the other's had just missed."""
    db = shutil.copy(awkward, tmp_path / "run.duckdb")
    with duckdb.connect(db) as run:
        change = "UPDATE _evidence SET verdict = ?, auc = ? WHERE layer = ? AND unit = ?"
        run.execute(f"{change} AND concept_id IS NULL", ["unsupported", 0.55, LAYERS[0], RIV])
        run.execute(change, ["weak", 0.6997, LAYERS[0], ING])
    page.set_content(card(db, LAYERS[0], RIV, shading=0).html)
    expect(page.locator(".card-title p")).to_have_text(
        re.compile("“river” .AUC 1.00.* predicts? it")
    )
    expect(page.locator(".card-title .verdict")).to_have_count(0)
    expect(panel(page, "Evidence").locator(".verdict")).to_have_text("unsupported")
    page.goto("about:blank")
    page.set_content(card(db, LAYERS[0], ING, shading=0).html)
    expect(page.locator(".score b")).to_have_text("0.69")
    expect(page.locator("td[data-title=AUC]").first).to_have_text("0.69")


def test_back_reopens_a_chart(site, page):
    page.goto(site + "figures.html")
    second = page.locator("details").nth(1)
    second.locator("summary").click()
    second.get_by_role("link", name="PNG").click()
    page.wait_for_url("**/*.png")
    page.go_back()
    expect(second).to_have_attribute("open", "")


def test_a_swept_run_and_a_validated_one(classifier, labelled_corpus, tmp_path, page, no_figures):
    db = sweep(classifier.folder, labelled_corpus, tmp_path / "run.duckdb")
    page.goto(report(db, tmp_path / "site").as_uri())
    expect(page.locator(".notice")).to_contain_text("swept only")
    page.get_by_role("link", name="Units").click()
    page.get_by_role("link", name="conv1 2").click()
    expect(page.locator(".passage")).to_have_count(10)

    explain(classifier.folder, labelled_corpus, db, parser="ngram")
    validate(db, checks="ablation,insertion", texts=2, corpus=small_corpus(40, seed=1))
    report(db, tmp_path / "site")
    page.reload()
    effects = "FROM class_effects WHERE layer = 'conv1' AND unit = 2 ORDER BY logit DESC"
    classes = page.locator("section", has_text="Classes it favours").locator("ul").first
    expect(classes.locator("bdi")).to_have_text([row[2] for row in query(db, effects)])
    for heading in ("Second corpus", "when ablated", "Inserted"):
        expect(page.locator("main")).to_contain_text(heading)
    assert_fits_phones(page)


def test_a_run_that_kept_a_sample_says_so_and_judges_on_that(tiny, tmp_path, page, no_figures):
    db = explain(tiny, small_corpus(120), tmp_path / "run.duckdb", parser="ngram", keep=50)
    kept = "FROM texts SEMI JOIN activations USING (text_id) WHERE lower(text) ~ '.*river.*'"
    estimates = "the activations of 50 of its 120 texts"
    with explorer(db) as address:
        for name in ("index.html", "units.html", "unit.html#conv1/2"):
            visit(page, address + name)
            expect(page.locator(".notice")).to_contain_text(estimates)
        expect(panel(page, "Activations")).to_contain_text("Random samples of the 120 texts")
        expect(panel(page, "Similar units")).to_contain_text("over 50 texts")
        visit(page, address + "doa.html#concept=river")
        expect(page.locator("#view")).to_contain_text(f"in {len(query(db, kept))} of 50 sampled")
    assert estimates in card(db, "conv1", 2, shading=0).html


def test_the_explorer_takes_a_text_and_a_concept_and_shades_cards(awkward, page, no_figures):
    typed = "🙂 <script>alert(1)</script> 👍🏽 a RIVer"
    with explorer(awkward) as address:
        page.goto(address)
        page.get_by_role("link", name="Try a text").click()
        page.get_by_role("textbox").fill(f"  {typed}")
        page.keyboard.press("Enter")
        expect(page.locator(".examples li").first).to_be_visible()
        page.get_by_label("One unit for each").uncheck()
        unit = page.locator(".examples li", has_text=f"{LAYERS[0]} {RIV}")
        assert unit.locator(".passage").text_content() == typed
        expect(unit.locator(".up")).to_have_text(["I"])
        expect(page.locator(".notice")).to_contain_text("The model does not know")
        assert_fits_phones(page)
        unit.locator(".unit").click()
        expect(page.locator(".passage").first.locator(".up").first).to_have_text("i")

        page.get_by_role("link", name="Try a concept").click()
        held = []
        page.route("**/ask/doa", lambda route: held.append(route), times=1)
        page.get_by_role("textbox").fill("Zing")
        with page.expect_request("**/ask/doa"):
            page.get_by_label("Layer").select_option(LAYERS[0])
        expect(page.locator(".waiting")).to_have_text("Asking the model…")
        expect(page.locator(".waiting")).to_have_css("opacity", "1")
        held[0].continue_()
        expect(column(page, 1).first).to_have_text(f"{LAYERS[0]} {ING}")
        expect(page.locator(".waiting")).to_be_empty()
        expect(page.locator(".notice")).to_contain_text("ranked by strength alone")

        page.get_by_label("Layer").select_option("")
        page.get_by_role("textbox").fill("singing")
        page.keyboard.press("Enter")
        expect(page.locator(".order")).to_contain_text("by AUC")
        expect(column(page, 1).first).to_have_text(f"{LAYERS[0]} {ING}")
        expect(page.locator("#view .verdict")).to_have_count(0)  # it would be of other concepts
        assert_fits_phones(page)
        page.get_by_role("textbox").fill("река")
        page.keyboard.press("Enter")
        expect(page.locator(".notice").first).to_contain_text("does not know any")
        page.get_by_role("textbox").fill("river " * 30)
        page.keyboard.press("Enter")
        expect(page.locator(".notice").first).to_contain_text("The concept is cut")
        page.get_by_role("textbox").fill(" ")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_have_text("Type a concept.")
        assert "400" in page.faults.pop()


def test_a_question_that_must_wait_for_an_earlier_one_says_so(
    awkward, page, no_figures, monkeypatch
):
    released = threading.Event()
    monkeypatch.setitem(routes.ROUTES, "text", lambda *_: released.wait())
    with explorer(awkward) as address:
        monkeypatch.setattr(server, "SECONDS", 0.5)
        try:
            for text, message in (("first", "is still working on it"), ("second", "an earlier")):
                page.goto(f"{address}text.html#text={text}")
                expect(page.get_by_role("alert")).to_contain_text(message)
                assert "503" in page.faults.pop()
        finally:
            released.set()


def test_a_notebook_shows_a_card(awkward, page):
    with open_run(awkward) as run:
        shown = card(run, LAYERS[0], UNKNOWN)
        with pytest.raises(UserError, match="no unit 4"):
            card(run, LAYERS[0], 4)
        with pytest.raises(UserError, match="must be a number"):
            card(run, LAYERS[0], 0, shading=float("nan"))
    page.set_content(shown._repr_html_() + card(awkward, LAYERS[1], 2)._repr_html_())
    first, second = (page.locator("iframe").nth(index).content_frame for index in range(2))
    expect(first.locator("h1")).to_have_text(f"{LAYERS[0]} unit {UNKNOWN}")
    expect(second.locator("h1")).to_have_text(f"{LAYERS[1]} unit 2")
    assert set(TEXTS) <= set(first.locator(".passage").all_text_contents())
    expect(first.locator(".up").first).to_be_visible()
    expect(first.locator("a[href]")).to_have_count(0)
