"""The pages of runs with glosses, in Chromium, and the main pages in Firefox too."""

import re
import shutil
from types import SimpleNamespace
from urllib.parse import quote

import numpy as np
import pytest
from playwright.sync_api import expect

import planted_words as planted
from awkward_runs import DEAD, LAYERS, RIV, TEXTS, UNKNOWN
from browser import LAYOUT_FAULTS, assert_fits_phones, panel, visit
from firefox import firefox
from planted_lstm import WORDS
from support import query
from unitgloss.common import UserError
from unitgloss.jobs import explain, gloss, validate
from unitgloss.report import card, report
from unitgloss.report.explorer.command import explorer
from unitgloss.report.figures.sections import glosses

COPIES = 12  # of each planted unit, so that the cards fill two files and the table several pages
NOISY = planted.NOISY[0]


def site_of(db, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("unitgloss.report.figures.writer.GROUPS", {"Glosses": glosses.SECTIONS})
        folder = report(db, db.with_suffix(".site"), **options).parent
    return SimpleNamespace(db=db, at=folder.as_uri() + "/")


@pytest.fixture(scope="module")
def features(tmp_path_factory):
    """A run with only glosses, of a dictionary that copies the planted units. Its model is gone."""
    folder, width = tmp_path_factory.mktemp("features"), planted.NOISY.stop
    encoder, zeros = np.tile(np.eye(width, dtype=np.float32), COPIES), np.zeros(width * COPIES)
    biases = {"b_enc": zeros, "threshold": zeros, "b_dec": zeros[:width]}
    np.savez(folder / "params.npz", W_enc=encoder, W_dec=encoder.T / COPIES, **biases)
    (folder / "labels.csv").write_text(f"layer,unit,label\nsae,{planted.SET},owl\n")
    model, options = planted.planted_model(folder / "words"), {"labels": folder / "labels.csv"}
    options |= {"dictionary": f"sae={folder / 'params.npz'}", "layers": "conv0"}
    db = gloss(model, planted.word_corpus(700), folder / "run.duckdb", **options)
    shutil.rmtree(model)
    return site_of(db)


@pytest.fixture(scope="module")
def both(awkward):
    """Concepts for all the units, and glosses for three, with the twin's."""
    db = shutil.copy(awkward, awkward.with_name("glossed.duckdb"))
    units = [(LAYERS[0], unit) for unit in (DEAD, UNKNOWN, RIV)]
    gloss(db.with_name("<b>model & co"), db.with_name("<i>corpus.csv"), db, units=units)
    return site_of(validate(db, checks="twin"))


def card_of(unit, layer=LAYERS[0]):
    return f"unit.html#{quote(layer, safe='')}/{unit}"


def numbers(locator):
    found = (re.search(r"[−\d.]+", text)[0] for text in locator.all_text_contents())
    return [float(each.replace("−", "-")) for each in found]


def drawn(sites, name):
    """The share of the card's scale that each site's shading or bar has."""
    return np.array(sites.evaluate_all(f"all => all.map(x => +x.style.getPropertyValue('{name}'))"))


def test_a_card_leads_with_its_terms_and_sets_r_beside_its_rivals(features, page):
    visit(page, features.at + card_of(planted.SET, "sae"))
    expect(page.locator("h1")).to_have_text(f"sae feature {planted.SET}")
    expect(page.locator(".card-title .verdict")).to_have_text("strong")
    term = page.locator("section").first.locator(".named")
    assert sorted(term.all_text_contents()) == [f'"{word}"' for word in planted.ANIMALS]
    [scores] = query(
        features.db,
        "SELECT glosses.r, table_r, label_scores.r FROM glosses JOIN label_scores USING (unit)",
    )
    assert numbers(page.locator(".rivals .meter")) == pytest.approx(scores, abs=0.006)
    assert sorted(panel(page, "Top tokens").locator("bdi").all_text_contents()) == planted.ANIMALS
    expect(panel(page, "Worst misses")).to_contain_text("At no held-out token")
    assert_fits_phones(page)


@pytest.mark.parametrize(
    ("title", "view"), [("Peaks", "gloss_examples"), ("Worst", "gloss_misses")]
)
def test_an_example_has_the_real_and_the_predicted_activation_of_each_token(
    title, view, features, page
):
    unit = NOISY + planted.NOISY.stop * (COPIES - 1)  # in the second file
    visit(page, features.at + card_of(unit, "sae"))
    order = "level DESC" if title == "Peaks" else "miss DESC"
    rows = query(
        features.db,
        f"SELECT text, text[start + 1 : stop], activation, prediction, predictions FROM {view} "
        f"JOIN texts USING (text_id) WHERE unit = {unit} ORDER BY {order}, rank LIMIT 4",
    )
    [(scale,)] = query(features.db, f"SELECT max(activation) FROM peaks WHERE unit = {unit}")
    assert len(rows) == 4
    for index, (text, word, activation, prediction, predictions) in enumerate(rows):
        item = panel(page, title).locator("li").nth(index)
        shown = " ".join(text.split()[: len(predictions)])
        assert item.locator(".passage").text_content() == shown + "\xa0…" * (shown != text)
        assert item.locator(".focus").text_content() == word
        margin = numbers(item.locator(".margin > *"))
        assert margin == pytest.approx([activation, prediction], abs=0.006)
        real = planted.planted_values(text)[: len(predictions), NOISY]
        assert drawn(item.locator(".site"), "--share") == pytest.approx(real / scale, abs=1 / 29)
        bars = np.clip(np.divide(predictions, scale), 0, 1)
        assert drawn(item.locator(".site"), "--bar") == pytest.approx(bars, abs=1e-3)


def test_dead_and_rare_features_show_no_r(features, page):
    visit(page, features.at + card_of(planted.RARE, "sae"))
    expect(page.locator(".card-title")).to_contain_text("too few to test a gloss")
    expect(page.locator(".rivals, [data-title='r so far']")).to_have_count(0)
    page.keyboard.press("j")
    expect(page.locator(".card-title")).to_contain_text("the same at every token")
    visit(page, features.at + "units.html#fit=too+rare+to+test")
    assert set(page.locator("td[data-title=r]").all_text_contents()) == {"–"}


def test_the_overview_and_the_terminal_say_how_well_a_dictionary_fits(features, page, cli):
    fit = "reconstruct 100.0% of the variance of conv0"
    assert fit in " ".join(cli("show", features.db)[1].split())
    visit(page, features.at + "index.html")
    expect(page.locator("main")).to_contain_text(fit)
    expect(page.locator("main")).to_contain_text("--terms 16")
    [(strong,)] = query(features.db, "SELECT count(*) FROM glosses WHERE verdict = 'strong'")
    expect(page.locator(".headline")).to_have_text(f"{strong} of 144 features have a strong gloss")
    assert_fits_phones(page)
    page.locator(".stack a").first.click()
    expect(page.locator(".order")).to_have_text(f"{strong} units, by r, highest first")


def test_units_are_sorted_by_r_and_found_by_any_token_of_their_glosses(features, page):
    visit(page, features.at + "units.html")
    best = query(features.db, "SELECT r FROM glosses WHERE verdict ~ 'strong|p.*' ORDER BY -r")
    assert numbers(page.locator("td[data-title=r]")) == pytest.approx(
        np.ravel(best)[:50], abs=0.006
    )
    assert_fits_phones(page)
    having = "SELECT count(DISTINCT unit) FROM gloss_terms WHERE contains(string, ?)"
    for typed, held, first in (
        ("Whale", "whale", planted.SET),
        ("[#]ing", 'in "ing"', planted.SUFFIX),
    ):
        page.get_by_role("searchbox").fill(typed)
        [(count,)] = query(features.db, having, held)
        expect(page.locator(".order")).to_contain_text(f"{count} units, best match first")
        expect(page.locator(".unit").first).to_have_text(f"sae {first}")
    page.get_by_role("searchbox").fill("stone")
    expect(page.locator(".found").first).to_contain_text('"stone"')  # beyond the first three terms


def test_back_keeps_the_rows_shown_their_order_and_the_place(features, page):
    visit(page, features.at + "units.html")
    page.get_by_role("button", name="Unit").click()
    page.get_by_role("button", name="Show more").click()
    link = page.get_by_role("link", name="sae 104")
    link.scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    link.click()
    panel(page, "Peaks").get_by_role("button", name="Show more").click()
    page.evaluate("scrollTo(0, 300)")
    page.keyboard.press("j")
    expect(page.locator("h1")).to_have_text("sae feature 105")
    assert page.evaluate("scrollY") == 0
    page.go_back()
    expect(panel(page, "Peaks").locator("li")).to_have_count(10)
    assert page.evaluate("scrollY") == 300
    page.go_back()
    expect(link).to_be_in_viewport()
    assert page.evaluate("scrollY") == place > 2000
    expect(page.locator(".order")).to_have_text("144 units, by Unit")


def test_a_notebook_shows_a_feature(features, page):
    page.set_content(card(features.db, "sae", planted.PAIR + 12 * 11)._repr_html_())
    frame = page.locator("iframe").content_frame
    expect(frame.locator(".term .gloss").first).to_have_text('"river" after "old"')
    assert "dead" in card(features.db, "sae", planted.DEAD).html.partition('provide("glosses')[2]
    with pytest.raises(UserError, match="no unit 144 of sae"):
        card(features.db, "sae", 144)


def test_concepts_stand_beside_the_gloss_and_texts_show_as_typed(both, page):
    visit(page, both.at + card_of(RIV))
    expect(page.locator(".card-title .verdict")).to_have_text(["strong", "supported"])
    expect(page.locator(".card aside").first.locator(".chip").first).to_be_visible()
    [(twin,)] = query(both.db, "SELECT avg(r) FROM twin_glosses WHERE verdict ~ 'strong|p.*'")
    shown = page.locator(".rivals li", has_text="Untrained twin").locator(".meter")
    assert numbers(shown) == pytest.approx([twin], abs=0.011)
    assert_fits_phones(page)
    visit(page, both.at + card_of(UNKNOWN))
    expect(panel(page, "Peaks").locator(".passage", has_text="KING")).to_have_text(TEXTS[0])
    expect(panel(page, "Peaks").locator("li", has_text="KING").locator(".focus")).to_have_text(
        "👨‍👩‍👧"
    )
    page.get_by_role("link", name="Next").click()
    page.get_by_role("link", name="Next").click()  # to a unit that has only concepts
    expect(page.locator("h1")).to_have_text(f"{LAYERS[1]} unit 0")
    expect(page.locator(".terms")).to_have_count(0)
    for name in ("index.html", "units.html", "figures.html"):
        visit(page, both.at + name)
        assert_fits_phones(page)


def test_a_language_models_unit_can_be_negative_and_has_effects(planted_lstm, tmp_path, page):
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(WORDS[2:], 8)) for _ in range(120)]
    db = gloss(planted_lstm, texts, tmp_path / "run.duckdb", layers="lstm1.h", terms=4)
    explain(planted_lstm, texts, db, layers="lstm1.h", parser="ngram")
    [(unit,)] = query(
        db,
        "SELECT unit FROM gloss_examples SEMI JOIN (FROM promoted_tokens WHERE logit > 0) "
        "USING (unit) ORDER BY list_min(activations) LIMIT 1",
    )
    validate(db, checks="ablation", units=f"lstm1.h:{unit}", texts=2)
    visit(page, site_of(db).at + card_of(unit, "lstm1.h"))
    expect(page.locator(".site.down.below").first).to_be_visible()
    expect(page.locator(".passage:not(.sites) .down").first).to_be_visible()
    promoted = query(db, f"SELECT token FROM promoted_tokens WHERE unit = {unit} AND logit > 0")
    shown = panel(page, "Next tokens").locator("ul").first.locator("bdi")
    expect(shown).to_have_text([token.replace(" ", "␣") for (token,) in promoted])
    changes = query(db, "SELECT loss_change FROM token_ablation ORDER BY fires DESC")
    loss = panel(page, "Without it").locator("tr", has_text="Loss").locator(".number")
    assert numbers(loss) == pytest.approx(np.ravel(changes), abs=0.006)
    assert_fits_phones(page)


def test_firefox_shows_what_chromium_does(both, page, tmp_path, no_figures):
    text = "document.querySelector('main').textContent"
    names = ["index.html", "units.html#q=river", "concepts.html", "concept.html#word/river"]
    names += ["figures.html", card_of(UNKNOWN), card_of(RIV)]
    with explorer(both.db) as live, firefox(tmp_path) as other:
        asked = ["text.html#text=a+river", "doa.html#concept=river"]
        other.resize(500)  # the narrowest that it allows, which has the phones' layout
        for address in [both.at + name for name in names] + [live + name for name in asked]:
            visit(page, address)
            other.visit(address)
            assert other.evaluate(text) == page.evaluate(text), address
            assert other.evaluate(LAYOUT_FAULTS) == [], address
            expect(page.get_by_role("alert")).to_have_count(0)
