"""The page of `weirline serve`."""

import json
import re

from conftest import wait_for
from playwright.sync_api import expect

STAGES = """\
  - trim: { from: title }
  - copy: { from: title, to: headline }
  - uppercase: { from: headline }
  - id: when
    date: { from: published, format: '%d/%m/%Y' }
"""
GOOD = '{"id":"good","title":" Weirs ","published":"02/01/2025","n":12345678901234567890.10}'
BAD = {"id": "bad", "title": "Locks", "published": "2025-01-03"}


def link(page, name):
    return page.get_by_role("link", name=name)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_a_failing_stage_is_found_mended_and_its_letter_delivered(page, serve):
    server = serve(STAGES)
    server.send(GOOD, BAD)
    page.goto(server.page)
    link(page, "news").click()
    expect(page.locator(".node.failing")).to_contain_text("when")
    link(page, "Failing when").click()
    link(page, "Open its 1 dead letter").click()
    link(page, "bad").click()
    expect(page.locator(".notice.bad").first).to_contain_text('`published` is "2025-01-03"')

    link(page, "Mend the pipeline with it").click()
    editor = page.get_by_label("Pipeline file")
    text = editor.input_value()
    button(page, "Try").click()
    expect(page.get_by_text("would be a dead letter")).to_be_visible()
    editor.fill(text.replace("format:", "formt:"))
    expect(page.locator("#verdict")).to_contain_text("Line 7: unknown key `formt`")
    expect(page.locator(".lines .bad mark")).to_have_text("formt")
    expect(button(page, "Apply")).to_be_disabled()
    editor.fill(text.replace("'%d/%m/%Y'", "['%d/%m/%Y', '%Y-%m-%d']"))
    button(page, "Try").click()
    expect(page.get_by_text("would be delivered")).to_be_visible()
    assert len(server.output()) == 1
    button(page, "Apply").click()
    expect(page.get_by_role("status")).to_have_text("Version 2 has taken over.")

    link(page, "1 dead letter can be replayed").click()
    button(page, "Replay all 1").click()
    expect(page.get_by_text("No dead letters")).to_be_visible()
    link(page, "Documents").click()
    expect(page.get_by_role("row", name=re.compile("^bad"))).to_contain_text("delivered")
    assert server.output()[1]["published"] == "2025-01-03T00:00:00Z"

    link(page, "Pipeline file").click()
    link(page, "Version 1").click()
    button(page, "Roll back to this version").click()
    page.get_by_role("dialog").get_by_role("button", name="Roll back").click()
    expect(page.get_by_role("heading", name="Version 3")).to_be_visible()
    expect(editor).to_have_value(text)


def test_a_field_is_followed_to_its_source_by_keyboard_and_the_link_shows_the_same(page, serve):
    server = serve(STAGES)
    server.send(GOOD)
    page.goto(f"{server.page}#/news/documents")
    expect(link(page, "good")).to_be_visible()

    def tab_to(name):
        for _ in range(40):
            page.keyboard.press("Tab")
            if (
                page.evaluate(
                    "document.activeElement.ariaLabel ?? document.activeElement.textContent"
                )
                == name
            ):
                return
        raise AssertionError(f"the keyboard does not reach {name}")

    tab_to("Document id")
    page.keyboard.type("good\n")
    expect(page.locator(".fields")).to_contain_text("12345678901234567890.10")
    tab_to("headline")
    page.keyboard.press("Enter")
    chain = (
        r'headline set by uppercase"WEIRS"headline set by copy"Weirs"'
        r'title set by trim"Weirs"title from the input" Weirs "'
    )
    expect(page.get_by_label("Source")).to_contain_text(chain)
    expect(page.locator(":focus")).to_have_text("headline")
    page.reload()
    expect(page.get_by_label("Source")).to_contain_text(chain)


def test_a_childs_field_leads_back_to_its_parent(page, serve):
    server = serve("  - split: { from: tags, to: tag }\n  - uppercase: { from: tag }\n")
    server.send({"id": "p", "tags": ["a", "b"]})
    page.goto(f"{server.page}#/news/documents?id=p%231&field=tag")
    expect(page.get_by_label("Source")).to_contain_text('tag set by split"b"tags from the input')
    button(page, "p#0 kept").click()
    expect(page.get_by_label("Source")).to_contain_text('tag set by uppercase"A"')


def test_dead_letters_are_grouped_searched_and_removed(page, serve):
    server = serve(STAGES + "  - convert: { from: n, type: integer }\n")
    server.send(
        *({**BAD, "id": f"d{n}"} for n in range(60)), {"id": "x", "n": "many", "big": 2**53 + 1}
    )
    page.goto(f"{server.page}#/news/dead")
    expect(page.locator(".groups .group .badge")).to_have_text(["60", "1"])
    rows = page.locator("tbody tr")
    expect(rows).to_have_count(50)
    link(page, "Later ones").click()
    expect(rows).to_have_count(11)
    for text, count in [
        ("d5", 1),
        ("NOT A NUMBER", 1),
        ("nothing", 0),
        ('{"equals": {"big": 9007199254740993}}', 1),
    ]:
        page.get_by_role("searchbox").fill(text)
        page.keyboard.press("Enter")
        expect(page.get_by_role("searchbox")).to_have_attribute("data-key", text)
        expect(rows).to_have_count(count)
    for choice, left in [("Cancel", 61), ("Remove", 60)]:
        button(page, "Remove all 1").click()
        page.get_by_role("dialog").get_by_role("button", name=choice).click()
        wait_for("the count", lambda left=left: server.call("stats")["dead"] == left)


def test_backlog_leases_and_pause(page, serve):
    server = serve("  - { id: enrich, remote: {} }\n")
    page.goto(f"{server.page}#/news/workers")
    expect(page.get_by_text("No worker has been heard from")).to_be_visible()
    server.send({"id": "a"}, {"id": "b"}, pending=2)
    server.call("workers/enrich/claim", '{"wait_ms":9000}')
    backlog, worker = (page.get_by_role("row", name="enrich").nth(at) for at in range(2))
    expect(backlog.locator(".number")).to_have_text(["2", "1"])
    expect(worker).to_contain_text(re.compile(r"1in \d+ (s|min)"))
    for name, paused in [("Pause", True), ("Resume", False)]:
        button(page, name).click()
        expect(button(page, name)).to_have_count(0)
        assert server.call("stats")["paused"] == paused


def test_it_says_when_the_server_is_away_and_recovers(page, serve):
    server = serve(STAGES)
    page.goto(f"{server.page}#/news/graph")
    expect(page.get_by_text("Nothing has been sent yet")).to_be_visible()
    server.kill()
    expect(page.get_by_role("alert")).to_contain_text("Disconnected")
    server.command[-1] = server.origin.removeprefix("http://")
    server.start()
    server.send(GOOD)
    expect(page.get_by_text("No failures")).to_be_visible()
    expect(page.get_by_role("alert")).to_be_empty()
    # The browser itself reports each request that found no server.
    page.errors[:] = [it for it in page.errors if "net::ERR_" not in it]


def test_login_needs_the_admin_token(page, serve):
    admin, send = "admin-0123456789abcdef", "send-0123456789abcdef"
    server = serve(STAGES, WEIRLINE_ADMIN_TOKEN=admin, WEIRLINE_SEND_TOKEN=send)
    server.send(GOOD)
    page.goto(f"{server.page}#/news/documents?id=good")
    for token in ["wrong", send]:
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.locator(".login .notice")).to_contain_text(re.compile("wrong|not the admin"))
    page.get_by_label("Token").fill(admin)
    page.keyboard.press("Enter")
    expect(page.locator(".fields")).to_contain_text("WEIRS")
    assert admin not in page.url + page.content() and page.context.cookies() == []
    button(page, "Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()


def test_markup_stays_text_and_secrets_appear_nowhere(page, serve):
    markup = "<img src=x onerror=console.error(1)><i id=made>"
    name = json.dumps(markup)
    stages = (
        "  - set: { fields: { key: '${KEY}' } }\n"
        f"  - {{ id: {name}, date: {{ from: t, format: '%Y' }}, when: {{ not_equals: {{ t: '${{KEY}}' }} }} }}\n"
    )
    hook = (
        "  - { http: { url: 'http://me:plum-7-kettle@127.0.0.1:1/' }, when: { exists: never } }\n"
    )
    server = serve(stages.replace("%Y", "%Y-%m-%d"), hook, KEY="fig-9-teapot")
    server.send({"id": markup, "t": markup, markup: markup})
    replies = []
    page.on("requestfinished", lambda request: replies.append(request.response().text()))

    def shows_markup(place):
        expect(page.locator(place).first).to_contain_text(markup)
        assert page.locator("#made, main img").count() == 0

    page.goto(f"{server.page}#/news/graph")
    shows_markup(".node.failing")
    page.locator(".node.failing").click()
    shows_markup(".details h2")
    link(page, "Open its 1 dead letter").click()
    shows_markup("tbody a")
    shows_markup(".cause")
    page.locator("tbody a").click()
    shows_markup(".notice.bad")
    button(page, "key").first.click()
    expect(page.get_by_label("Source")).to_contain_text("${KEY}")
    page.locator(".fields button").nth(2).click()
    shows_markup(".source")
    link(page, "Mend the pipeline with it").click()
    shows_markup(".lines")
    button(page, "Try").click()
    shows_markup(".outcome")
    assert len(replies) > 20
    assert not re.search("plum-7-kettle|fig-9-teapot", "".join(replies))


def test_another_site_can_trigger_nothing(browser, page, serve):
    server = serve(STAGES)
    server.send(BAD)
    # The same server under another name is another site, and its description is a page without a policy.
    other = browser.new_page()
    other.goto(server.origin.replace("127.0.0.1", "localhost") + "/openapi.json")
    api = f"{server.origin}/v1/pipelines/news"
    other.evaluate(
        """async ([api, admin]) => {
            for (const path of ["pause", "dead/remove", "documents"]) {
                const request = { method: "POST", mode: "no-cors", body: '{"all":true}' };
                await fetch(`${api}/${path}`, request).catch(() => {});
            }
            const frame = Object.assign(document.createElement("iframe"), { src: admin });
            await new Promise((loaded) => document.body.append(Object.assign(frame, { onload: loaded })));
        }""",
        [api, server.page],
    )
    assert other.frames[1].url.startswith("chrome-error:")
    with other.expect_navigation() as navigation:
        other.evaluate(
            """action => document.body.appendChild(
                Object.assign(document.createElement("form"), { action, method: "post" })).submit()""",
            f"{api}/pause",
        )
    assert navigation.value.status == 403
    other.close()
    stats = server.call("stats")
    assert (stats["paused"], stats["dead"], stats["received"]) == (False, 1, 1)
    page.goto(server.page)
    expect(link(page, "1 dead letter")).to_be_visible()


def test_sixty_stages_fit_a_narrow_window_without_overlap(page, serve):
    server = serve("".join(f"  - copy: {{ from: f{n // 2}, to: f{n + 1} }}\n" for n in range(60)))
    server.send({"id": "a", "f0": "x" * 500})
    page.set_viewport_size({"width": 390, "height": 800})
    for view, sign in [("documents?id=a", ".fields"), ("file", ".lines"), ("graph", ".node")]:
        page.goto(f"{server.page}#/news/{view}")
        expect(page.locator(sign).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 390
    boxes = page.eval_on_selector_all(
        ".node", "all => all.map(it => it.getBoundingClientRect().toJSON())"
    )
    assert len(boxes) == 62
    for at, a in enumerate(boxes):
        for b in boxes[:at]:
            assert a["top"] >= b["bottom"] or a["left"] >= b["right"] or a["right"] <= b["left"]
