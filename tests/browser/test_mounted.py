"""The page under a prefix, in the library's axum example."""

import re

from playwright.sync_api import expect

EXAMPLE = ["examples/mounted", "127.0.0.1:0"]


def test_the_graph_is_live_and_a_run_shows_its_attempts_and_lineage(page, start):
    program = start(EXAMPLE)
    assert "/ops/pipeline-admin" in program.page
    replies = []
    page.on("requestfinished", lambda request: replies.append(request.response().text()))
    page.goto(program.page + "/")
    page.get_by_role("link", name="trips", exact=True).click()
    expect(page.locator(".node.slowest")).to_have_count(1)
    runs = page.locator(".figures dd").first
    expect(runs).not_to_have_text(runs.inner_text())
    page.locator(".node", has_text="breaker").or_(
        page.locator(".node", has_text="retry")
    ).first.click()
    expect(page.get_by_label("Component")).to_contain_text(
        re.compile("circuit breaker(closed|open|half open)")
    )

    page.get_by_role("link", name="Runs", exact=True).click()
    page.get_by_role("link", name="With failures").click()
    page.locator("tbody a").first.click()
    expect(page.locator(".waterfall .notes").first).to_be_visible()
    page.goto(f"{program.page}#/trips/runs")
    page.get_by_role("row", name=re.compile("^ok")).first.get_by_role("link").click()
    expect(page.locator(".tree")).to_contain_text("the input")
    expect(page.get_by_role("cell", name="not shown").first).to_be_visible()
    assert page.locator("td code").count() > 0
    assert "do-not-show" not in "".join(replies)


def test_it_asks_for_the_programs_token(page, start):
    token = "a-token-0123456789abcdef"
    page.goto(start([*EXAMPLE, "--token", token]).page + "#/sentences/graph")
    for typed, shown in [("wrong", "That token is wrong."), (token, "tokenizer")]:
        page.get_by_label("Token").fill(typed)
        page.keyboard.press("Enter")
        expect(page.get_by_text(shown).first).to_be_visible()
