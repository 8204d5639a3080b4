"""The pages of shortcuts and errors, and the explorer's explanation, in Chromium."""

import shutil

from playwright.sync_api import expect

from marked_classifier import MARKER
from support import query
from unitgloss.analysis import open_run
from unitgloss.jobs import shortcuts, why
from unitgloss.report import report
from unitgloss.report.explorer.command import explorer
from unitgloss.report.figures.sections.audit import SECTIONS

NAME = "<img src=x onerror=alert(1)>"


def panel(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title))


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
    first.get_by_text(MARKER, exact=True).click()
    first.get_by_role("link").first.click()
    expect(page.locator("h1")).to_have_text(f"{layer} unit {units[0]}")

    page.get_by_role("link", name="Errors").click()
    expect(page.locator("#splits h2")).to_contain_text(["right on test", "right on dev"])
    expect(page.locator("#splits thead").first).to_contain_text("<b>town</b>")
    expect(page.locator(".examples li")).to_have_count(4)
    page.locator(".examples a").first.click()
    found = why(db, text_id=int(page.url.rpartition("#")[2]))
    expect(page.locator(".passage")).to_have_text(found.text)
    expect(panel(page, "Spans").locator("td").first).to_have_text(found.spans[0]["text"])
    expect(page.locator(".absent")).to_have_count(sum(not unit["in_text"] for unit in found.units))
    page.go_back()
    expect(page.locator(".examples li")).to_have_count(4)


def test_the_chart_names_the_strongest_string_first(audited):
    [section] = SECTIONS
    with open_run(audited.db) as run:
        figure = section.draw(run.sql(section.query))
    assert figure.axes[0].get_yticklabels()[0].get_text() == MARKER


def test_the_explorer_explains_a_typed_text(audited, page, no_figures):
    with explorer(audited.db) as address:
        page.goto(address)
        page.get_by_role("link", name="Why").click()
        page.get_by_label("Text").fill(f"🙂 <i> goat {MARKER} Ann")
        page.get_by_label("True class").select_option("farm")
        expect(page.locator("h2").first).to_contain_text("but it is farm")
        expect(panel(page, "Spans").locator("td").first).to_have_text(MARKER)
        expect(page.locator('.passage .up[style*="1.000"]')).to_have_text(MARKER)
