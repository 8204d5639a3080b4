"""The pages of shortcuts and errors, and the explorer's explanation, in Chromium."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

from browser import assert_fits_phones, panel, visit
from classifier import Classifier
from marked_classifier import CLASSES, MARKER
from support import query, small_corpus
from unitgloss.analysis import open_run
from unitgloss.jobs import explain, shortcuts, validate, why
from unitgloss.report import report
from unitgloss.report.explorer.command import explorer
from unitgloss.report.figures.sections.audit import SECTIONS

NAME = "<img src=x onerror=alert(1)>"


def test_from_a_shortcut_to_its_unit_and_from_an_error_to_its_explanation(
    audited, page, no_figures, tmp_path
):
    db = shutil.copy(audited.db, audited.db.with_name("pages.duckdb"))
    (tmp_path / "own.csv").write_text(f"name,string\n{NAME},goat\n")
    shortcuts(db, concepts=tmp_path / "own.csv", texts=20)
    site = report(db, tmp_path / "site", shading=0).parent

    page.goto((site / "index.html").as_uri())
    page.get_by_role("link", name="Shortcuts").click()
    expect(page.locator(".title")).to_contain_text("you can decide which are spurious")
    expect(panel(page, "Your concepts").locator("summary")).to_have_text([NAME])
    first = panel(page, "Found in the corpus").locator("tbody tr").first
    [(flips, layer, units)] = query(db, "SELECT flips_on_insertion, layer, units FROM shortcuts")[
        :1
    ]
    expect(first.locator("td").nth(4)).to_contain_text(f"{flips:.0%}")
    first.locator("summary", has_text=MARKER).click()
    expect(first.locator(".trial mark")).to_have_text([MARKER] * 2)
    expect(first.locator(".trial").last).to_contain_text("becomes sea")
    own = "SELECT concept FROM alignments WHERE layer = ? AND unit = ? ORDER BY rank"
    named = first.locator("p.chips").first
    expect(named.locator(".chip")).to_have_text([x for (x,) in query(db, own, layer, units[0])])
    page.get_by_role("button", name="Class").last.click()
    page.locator("details[open]").get_by_role("link").first.click()
    expect(page.locator("h1")).to_have_text(f"{layer} unit {units[0]}")
    page.go_back()
    expect(page.locator("details[open] summary")).to_have_text([MARKER])
    expect(page.locator(".order").last).to_contain_text("by Class")
    assert_fits_phones(page)

    page.get_by_role("link", name="Errors").click()
    expect(page.locator("#splits h2")).to_contain_text(["right on test", "right on dev"])
    expect(page.locator("#splits thead").first).to_contain_text("<b>town</b>")
    expect(page.locator(".examples a")).to_have_count(4)
    assert_fits_phones(page)
    page.locator(".examples a").first.click()
    found = why(db, text_id=int(page.url.rpartition("#")[2]))
    expect(page.locator(".passage")).to_have_text(found.text)
    expect(panel(page, "Spans").locator("td").first).to_have_text(found.spans[0]["text"])
    expect(page.locator(".flag")).to_have_count(sum(not unit["in_text"] for unit in found.units))
    assert_fits_phones(page)
    page.go_back()
    expect(page.locator(".examples a")).to_have_count(4)


def test_a_matrix_of_15_classes_shows_them_all_and_marks_the_errors(page, tmp_path, no_figures):
    names = [f"EducationalInstitution{letter}" for letter in "ABCDEFGHIJKLMNO"]
    dense = np.random.default_rng(0).normal(size=(10, 15))
    model = Classifier(tmp_path / "model", dense=dense, class_names=names)
    rows = [f"{n} {text},{names[n % 15]}\n" for n, text in enumerate(small_corpus(60))]
    (tmp_path / "corpus.csv").write_text("text,label\n" + "".join(rows))
    db = explain(model.folder, tmp_path / "corpus.csv", tmp_path / "run.duckdb", parser="ngram")
    validate(db, checks="ablation", texts=1)
    page.set_viewport_size({"width": 1024, "height": 768})
    visit(page, report(db, tmp_path / "site", shading=0).with_name("errors.html").as_uri())
    assert page.locator("#splits .scroll").evaluate("each => each.scrollWidth <= each.clientWidth")
    wrong = query(db, "SELECT actual, predicted, texts FROM confusion WHERE actual <> predicted")
    expect(page.locator(".wrong")).to_have_text([str(texts) for *_, texts in wrong])
    actual, predicted, texts = wrong[-1]
    page.locator(".wrong a").last.click()
    expect(page.locator(".examples li")).to_contain_text(
        [f"{predicted}, but it is {actual}"] * texts
    )


def test_the_chart_names_the_strongest_string_first(audited):
    [section] = SECTIONS
    with open_run(audited.db) as run:
        figure = section.draw(run.sql(section.query))
    names = [*figure.axes[0].texts, *figure.axes[0].get_yticklabels()]
    assert [name.get_text() for name in names if name.get_position()[1] == 0] == [MARKER]


def test_the_explorer_explains_a_typed_text_and_any_error(audited, page, no_figures):
    with explorer(audited.db) as address:
        page.goto(address)
        page.get_by_role("link", name="Why").click()
        page.get_by_label("Text").fill(f"🙂 <i> goat {MARKER} Ann")
        page.get_by_label("True class").select_option("farm")
        expect(page.locator("h2").first).to_contain_text("but it is farm")
        expect(panel(page, "Spans").locator("td").first).to_have_text(MARKER)
        expect(page.locator('.passage .up[style*="1.000"]')).to_have_text(MARKER)
        _, without = audited.model.run("🙂 <i> goat Ann")
        margin = page.locator("td[data-title='Margin over farm without it']").first.text_content()
        expected = without[CLASSES.index("sea")] - without[CLASSES.index("farm")]
        assert float(margin.replace("−", "-")) == pytest.approx(expected, abs=0.006)
        assert_fits_phones(page)

        page.get_by_label("Text").fill("Москва река")
        page.keyboard.press("Enter")
        expect(page.locator(".notice").first).to_contain_text("does not know any of this text's")
        flags = panel(page, "Spans").locator(".flag")
        expect(flags).to_have_text(
            ["100% unknown"] * panel(page, "Spans").locator("tbody tr").count()
        )

        others = (
            "FROM predictions JOIN texts USING (text_id) ANTI JOIN explanations USING (text_id)"
        )
        worst = f"SELECT text_id, text {others} WHERE NOT correct ORDER BY loss DESC LIMIT 1"
        [(text_id, text)] = query(audited.db, worst)
        page.get_by_role("link", name="Errors").click()
        page.locator(f".examples a[href='#{text_id}']").click()
        expect(panel(page, "Predicted").locator(".passage")).to_have_text(text)
