"""The page, in Chromium."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect, sync_playwright

from team import CODE, MAIL, POLICY, need

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'
expect.set_options(timeout=30_000)


@pytest.fixture
def page():
    need(shutil.which("chromium"), "Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        own, faults = browser.new_page(), []
        own.on("pageerror", lambda error: faults.append(error))
        own.on("console", lambda message: "Policy" in message.text and faults.append(message.text))
        own.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
        yield own
        browser.close()
    assert not faults


def sign_in(page, token):
    page.get_by_label("Approver's token").fill(token)
    page.keyboard.press("Enter")


def test_a_person_signs_in_sees_an_ask_arrive_and_lets_the_agent_go_on(team, page):
    server, agent = team.serve(policy=POLICY), team.token("bot")
    page.goto(server.url)
    for token, words in [("sayso_0", "unknown or revoked"), (agent, "an agent's token")]:
        sign_in(page, token)
        expect(page.get_by_role("alert")).to_contain_text(words)
    sign_in(page, team.approver())
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()

    call = json.dumps(
        {"tool": "send_email", "arguments": {"to": "press@example.org", MARKUP: f"{MARKUP}a\u202eb\u200b"}}
    )
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(
            team.sayso, "check", "--wait", "--timeout", "60s", "--server", server.url, text=call, SAYSO_TOKEN=agent
        )
        card = page.get_by_role("article")
        expect(card).to_contain_text("Ask before sending email.")
        expect(card.locator("pre").last).to_have_text(f"{MARKUP}aU+202EbU+200B")
        expect(card.locator("img, script")).to_have_count(0)
        expect(page).to_have_title("(1) Sayso")
        card.get_by_label("Note").fill("agreed by phone")
        for key in ("Tab", "Tab", "Enter"):
            page.keyboard.press(key)
        assert "approved by on-call: agreed by phone" in waiting.result()
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()

    team.sayso("token", "revoke", "on-call")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_the_journal_and_the_policy_work_on_a_phone(team, page):
    server, agent = team.serve(policy=f"{POLICY}\nNever run `{MARKUP}`.\n"), team.token("bot")
    held = server.check(agent, MAIL)
    server.check(agent, {"tool": "shell", "arguments": {"command": f"git push -f origin {'a' * 300}"}})
    page.set_viewport_size({"width": 360, "height": 740})

    def fits():
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

    page.goto(f"{server.url}/#queue/{held['id']}")
    sign_in(page, team.approver())
    page.get_by_role("button", name="Deny").click()
    expect(page.get_by_text("Denied by on-call")).to_be_visible()
    assert server.check(agent, MAIL)["outcome"] == "block"

    page.get_by_role("navigation").get_by_role("link", name="Journal").click()
    expect(page.locator(".row")).to_have_count(3)
    expect(page.locator(".asking li")).to_have_text("Ask before sending email.1")
    fits()
    for words, found in [("nothing of the kind", ".empty"), ("force", ".row")]:
        page.get_by_label("Search").fill(words)
        page.keyboard.press("Enter")
        expect(page.locator(found)).to_have_count(1)
    page.locator(".row").click()
    page.get_by_role("button", name="block", exact=True).click()
    expect(page.get_by_role("status")).to_have_text("Labelled block.")
    assert team.records()[1]["label"] == "block"
    fits()

    page.get_by_role("link", name="Policy").click()
    expect(page.locator("mark.ask")).to_have_text("Ask before sending email.")
    expect(page.locator("main img")).to_have_count(0)
    page.get_by_label("A shell command").fill("git push --force")
    page.get_by_role("button", name="Try it").click()
    expect(page.locator("form blockquote")).to_contain_text("Never force-push.")
    page.get_by_label("Nothing is saved").fill("Never force-push. Never send email.")
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_text("2 of 3 recent calls would have changed.")).to_be_visible()
    fits()

    page.get_by_role("link", name="Queue").click()
    server.process.kill()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")


def test_a_busy_agent_does_not_hide_the_calls_of_another(team, page):
    server, busy = team.serve(settings=CODE), team.token("busy")
    for number in range(50):
        server.check(busy, {"tool": "mail", "arguments": {"n": number}})
    server.check(team.token("quiet"), {"tool": "mail", "arguments": {"password": "wombat"}})
    page.goto(server.url)
    sign_in(page, team.approver())
    page.get_by_role("link", name="quiet (1)").click()
    expect(page.get_by_role("article")).to_have_count(1)
    expect(page.get_by_role("article")).to_contain_text("1 value that looked secret")
