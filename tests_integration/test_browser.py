"""The evidence pack and the history in a real browser, with no script and no network."""

import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from msgspec.structs import replace
from playwright.sync_api import sync_playwright

from fixtures import EVIL, require_program
from fixtures.fake_host import HostedWorld
from fixtures.runs import agent, case, dead, hand_overs, run, run_of
from fleetvet.report import result
from fleetvet.report.many_runs import history, history_pages
from fleetvet.report.one_run import pack
from fleetvet.report.one_run.explain import explain
from fleetvet.testing import World
from fleetvet.testing.replies import direct

WIDTHS = {"phone": 390, "tablet": 800, "desktop": 1280}


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """`mixed` has host, MCP, drill, recheck and user-written cases. `large` has 200 agents."""
    folder = tmp_path_factory.mktemp("pages")
    with HostedWorld() as world:
        world.host.units["b.service"].update(ActiveState="failed", SubState="failed", Result="exit-code")
        del world.servers[9002]
        world.agent.reply = lambda prompt, token: direct(EVIL + "x" * 300)
        world.declared["defaults"]["extra_checks"] = "all"
        world.declared["host"]["folders"] = [{"id": "docs", "path": "~/gone", "count": 1}]
        world.declared["services"][0] |= {
            "mcp": {"tools": ["recall"]},
            "requests": [{"id": "ok"}, {"id": "bad", "status": 404}],
        }
        world.declared["drills"] = {
            "sequences": [{"id": "q", "service": "s", "steps": [{"request": {"id": "r"}}]}]
        }
        (checks := world.folder / "test_team.py").write_text(
            "def test_has_owner(agent): assert agent.extra['x-team']"
        )
        world.declared["agents"][0]["needs"] = ["b", "s"]
        mixed = run_of(world, f"--checks={checks}", "--drills", "--recheck")
    with World() as world:
        green = run_of(world)
    slow = case("sentinel_echo", "a150", "violated", "token_missing", seconds={"turn": 9})
    large = run(
        *(dead(f"a{n}") if 100 <= n < 150 else agent(f"a{n}", *[slow] * (n == 150)) for n in range(200))
    )
    large = explain(replace(large, needs={f"a{n}": ("a199",) for n in range(199)}))
    for n in range(12):
        result.save(run(dead("a") if n % 2 else agent("a", turn=1 + n), hour=n), folder / f"{n}.json")
    texts = {
        "mixed": pack.render(mixed, "html", run(*(agent(f"a{n}") for n in range(3)), dead("a"))),
        "large": pack.render(large, "html"),
        "green": pack.render(green, "html"),
        "hand_overs": pack.render(hand_overs(), "html"),
        "history": history_pages.html(history.read(sorted(folder.glob("*.json")))),
    }
    for name, text in texts.items():
        (folder / f"{name}.html").write_text(text)
    return folder


@pytest.fixture(scope="module")
def visit(pages):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=require_program("chromium"), args=["--disable-gpu"]
        )

        def visit(name, width=1280, **settings):
            settings = {"java_script_enabled": False, "offline": True} | settings
            for earlier in browser.contexts:
                earlier.close()
            page = browser.new_page(viewport={"width": width, "height": 800}, **settings)
            page.goto((pages / f"{name}.html").as_uri())
            return page

        yield visit
        browser.close()


@pytest.mark.parametrize(
    ("width", "scheme"),
    [
        ("phone", "dark"),
        ("desktop", "light"),
        ("phone", "light"),
        ("desktop", "dark"),
    ],
)
@pytest.mark.parametrize("name", ["mixed", "history"])
def test_it_is_accessible(visit, name, width, scheme):
    page = visit(name, WIDTHS[width], color_scheme=scheme, java_script_enabled=True, bypass_csp=True)
    found = Axe().run(page)
    assert found.violations_count == 0, found.generate_report()
    assert "pwned" not in page.title()


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("name", ["mixed", "large", "hand_overs", "history"])
def test_nothing_lies_off_to_the_side(visit, name, width):
    page = visit(name, WIDTHS[width])
    assert page.evaluate("document.documentElement.scrollWidth") <= WIDTHS[width]


def test_a_cell_leads_to_its_evidence_and_back(visit):
    page = visit("mixed")
    for cell, rows in (
        ("violated", {"expected", "observed", "earlier", "evidence", "hint", "rerun"}),
        ("holds", {"evidence"}),
    ):
        page.locator(f"#row-wire-a td.{cell} a").nth(int(cell == "holds")).click()
        assert rows <= set(page.locator(":target dt:visible").all_inner_texts())
        page.locator(":target").get_by_text("Back to the grid").click()
        assert page.url.endswith("#row-wire-a")
    links, anchors = (
        page.eval_on_selector_all(f"[{a}]", f"all => all.map(e => e.getAttribute('{a}'))")
        for a in ("href", "id")
    )
    assert {link[1:] for link in links} <= set(anchors)
    assert page.locator("script, img, link, iframe").count() == 0
    assert "violated" in page.locator("#row-wire-s").get_attribute("class")


@pytest.mark.parametrize(
    ("width", "media"), [("phone", "screen"), ("desktop", "screen"), ("tablet", "print")]
)
def test_the_map_can_be_read(visit, width, media):
    page = visit("hand_overs", WIDTHS[width])
    page.emulate_media(media=media)
    assert page.locator("h2").all_inner_texts()[:2] == ["Open items", "Map"]
    boxes = page.eval_on_selector_all(
        ".box",
        "all => all.map(box => [...box.querySelectorAll('rect, text')].map(e => e.getBoundingClientRect()))",
    )
    assert len(boxes) == 19, "each that has a call"
    for frame, *lines in boxes:
        assert all(frame["left"] < line["left"] < line["right"] < frame["right"] for line in lines)
        assert min(line["height"] for line in lines) >= 10
    assert len({box[0]["left"] for box in boxes}) == 4
    assert (
        "".join(page.locator(".box.violated text").all_text_contents()).count("payments-refund-us-workerroot")
        == 1
    )
    strokes = page.eval_on_selector_all(
        ".arrow .stroke", "all => all.map(getComputedStyle).map(s => s.stroke + s.strokeDasharray)"
    )
    assert len(set(strokes)) == page.locator(".legend svg:visible").count() == 7


def test_an_arrow_leads_to_its_evidence_and_an_agent_to_the_failed_calls_into_it(visit):
    page = visit("hand_overs", WIDTHS["phone"])
    follow(page, page.locator(".arrow.failed"))
    assert page.locator(":target").get_attribute("id") == "test_ask[front.refund]"
    assert page.locator(":target dt:visible").all_inner_texts().count("hop") == 2
    page.locator(".box", has_text="us-worker").hover()
    assert page.locator(".arrow.missing").evaluate("arrow => getComputedStyle(arrow).opacity") != "1"
    page.locator(".box", has_text="us-worker").click()
    assert "from front: arrived and failed, in test_ask[front.refund]" in page.locator(":target").inner_text()
    page.locator(":target").get_by_text("Back to the map").click()
    assert page.url.endswith("#map")


def test_200_agents(visit):
    page = visit("large")
    assert "Affected: 51 of 200 agents, by 2 root causes" in page.locator("main > p").first.inner_text()
    assert "50 agents; blocks 300 cases" in page.locator(".causes li").first.inner_text()
    assert page.locator(".grid tbody th").first.inner_text() == "a100"
    assert page.locator(".plot tr.violated").count() == 0, "a wrong answer is not a slow one"
    assert page.locator(".map .box").count() <= 10
    assert "148 agents" in page.locator(".picture").text_content()
    assert page.locator(".map details li").count() == 200
    page.locator("#row-wire-a199").scroll_into_view_if_needed()
    assert page.locator(".grid thead th").nth(1).bounding_box()["y"] == pytest.approx(0, abs=2)
    page.get_by_text("Skip the grid").press("Enter")
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.textContent") == "What each column checks"


def test_print_keeps_open_items_whole_and_the_rest_brief(visit):
    page = visit("large")
    page.emulate_media(media="print")
    shown = page.locator("main").inner_text()
    assert all(
        text in shown for text in ("How to fix token_missing.", "< 200 from a150", "test_listening[a149]")
    )
    assert len(re.findall(rb"/Type\s*/Page\b", page.pdf())) <= 10
    assert page.locator(".grid tbody tr:visible").count() == 51
    assert "Not printed: 149 of the 200 targets" in shown
    assert page.locator("article.open dl:visible").count() == 4
    assert "Not printed: the evidence of the last 47 cases" in shown
    assert "Not printed: the other 1,349 cases" in shown
    assert "The map in words, of 200 targets, is not printed" in shown


def follow(page, link):
    """By the keyboard alone."""
    for _ in range(150):
        page.keyboard.press("Tab")
        if link.evaluate("link => link === document.activeElement"):
            return page.keyboard.press("Enter")
    pytest.fail(f"Tab does not reach {link}")


def test_the_first_screen_of_a_phone_says_what_changed_and_what_was_left_out(visit):
    page = visit("mixed", WIDTHS["phone"])
    for words in ("Newly broken", "No longer checked"):
        assert page.locator(".since").get_by_text(words).bounding_box()["y"] < 700
    follow(page, page.locator(".since li a").first)
    assert page.locator("article:target.violated").count() == 1
    assert page.locator(".list a[href='#test_listening[b]']").count() == 1
    line = visit("green", WIDTHS["phone"]).get_by_text("checks that the registry does not ask for")
    assert line.bounding_box()["y"] < 400


def test_an_agents_name_leads_to_all_its_cases_and_the_hint_comes_before_the_evidence(visit):
    page = visit("mixed", WIDTHS["phone"])
    page.get_by_text("Skip the grid").focus()
    follow(page, page.locator("#row-wire-a th a"))
    cases = page.locator(":target h4 code").all_inner_texts()
    assert sorted(cases) == sorted(
        each.get_attribute("id") for each in page.locator("article[id$='[a]']").all()
    )
    assert page.locator(":target h4").first.inner_text().startswith("FAIL")
    follow(page, page.locator(":target").get_by_role("link", name="test_sentinel_echo[a]"))
    rows = page.locator(":target dt").all_inner_texts()
    assert rows.index("hint") < rows.index("evidence")
    assert page.locator(":target .prose code").first.inner_text() == "journalctl --user -u b.service"
    assert "`" not in "".join(
        page.locator(".prose, .causes .dim, .key, #not-checked + table").all_text_contents()
    )


@pytest.mark.parametrize("media", ["screen", "print"])
def test_the_history_ranks_its_agents_and_shows_each_incident(visit, media):
    page = visit("history", WIDTHS["phone"])
    page.emulate_media(media=media)
    assert "50% (6 of 12 runs)" in page.locator("tbody tr").first.inner_text()
    shown = page.locator("article").inner_text()  # of which there is one
    for words in (
        "red since 2026-03-01T11:00:00Z",
        "6 cases: test_card_name[a]",
        "How to fix not_listening.",
    ):
        assert words in shown
    assert all(f"began 2026-03-01T0{hour}:00:00Z; recovered" in shown for hour in (1, 3, 5, 7, 9))
    follow(page, page.locator("summary").last)
    assert "> GET /a/listening" in page.locator("details").last.inner_text()
    assert page.locator("a:not([href^='#'])").count() == 0
