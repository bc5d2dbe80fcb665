"""The dashboard in Chromium, mounted in FastAPI. Any error in the console, as from the CSP, fails a test."""

import re

import pytest
from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from playwright.sync_api import expect, sync_playwright

from fairlane.web import ALREADY_AUTHENTICATED, dashboard
from tests.servers import chromium_program
from tests.waiting import until
from tests.web.shop import fill, on_sqlite

pytestmark = on_sqlite
expect.set_options(timeout=30_000)
SCRIPT = "\"'><img src=x onerror=alert(1)></script></svg>" + "W" * 100


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_program())


@pytest.fixture
def complaints():
    found = []
    yield found
    assert found == []


@pytest.fixture
def open_page(browser, bare, listen, complaints):
    contexts = []

    def open_page(auth=ALREADY_AUTHENTICATED, **options):
        host = FastAPI()
        host.mount("/ops/jobs", dashboard(bare, auth=auth))
        base = f"{listen(host)}/ops/jobs/"
        contexts.append(browser.new_context(base_url=base, **options))
        page = contexts[-1].new_page()
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("dialog", lambda dialog: (complaints.append("a script ran"), dialog.dismiss()))
        page.on("request", lambda sent: sent.url.startswith(base) or complaints.append(sent.url))
        # The clock runs by itself, and can also be sent forward to the next update.
        page.clock.install()
        return page

    yield open_page
    for context in contexts:
        context.close()


def wait_for_text(page, selector, text):
    def is_there():
        page.clock.fast_forward(60_000)
        return text in page.locator(selector).inner_text()

    until(is_there)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_every_page_fits_a_phone_and_a_desk_and_runs_no_text_of_a_job(shop, open_page):
    page, widths = open_page(), [360, 1280]
    for path in fill(shop, SCRIPT):
        assert page.goto(f".{path}").ok
        expect(page.locator("h1")).to_be_visible()
        assert page.locator("main img").count() == 0
        widths.reverse()  # which saves a resize
        for width in widths:
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width, path


def test_counts_and_charts_follow_the_store(shop, open_page):
    page = open_page()
    page.goto(".")
    expect(page.get_by_text("No jobs yet")).to_be_visible()
    shop.app.enqueue_many(shop.add.bind(n) for n in range(1200))
    wait_for_text(page, "[data-count=ready]", "1,200")
    wait_for_text(page, "main", 'No live worker serves the task "shop.add"')
    shop.app.run(burst=True)
    wait_for_text(page, ".chart >> nth=0", "1,200")
    page.locator(".plot").first.press("ArrowLeft")
    expect(page.locator("output").first).to_contain_text("succeeded")
    shop.app.enqueue("unserved")
    wait_for_text(page, "main", 'No live worker serves the task "unserved"')
    expect(page.locator("output").first).to_contain_text("succeeded")


def test_a_jobs_stream_and_state_are_live(shop, open_page):
    page = open_page()
    with shop.app.worker():
        job = shop.tell.enqueue([SCRIPT, {"password": "hunter2"}], ["the end"])
        page.goto(f"jobs/{job.id}")
        expect(page.locator("#stream li")).to_have_text([SCRIPT, '{"password":"********"}'])
        wait_for_text(page, "main", "1 of 4")
        shop.gate.set()
        wait_for_text(page, ".status", "Succeeded")
        wait_for_text(page, "#stream header", "3 events")
        expect(page.locator("#stream li")).to_have_text([SCRIPT, '{"password":"********"}', "the end"])


def test_a_bulk_change_waits_for_a_yes(shop, open_page):
    shop.app.enqueue_many(shop.charge.bind("no", kind) for kind in ["KeyError"] * 3 + ["ValueError"])
    shop.app.run(burst=True)
    page = open_page()
    page.goto("failures")
    button(page, "Delete all").click()
    expect(page.get_by_role("dialog")).to_contain_text("Delete 4 jobs?")
    page.keyboard.press("Enter")
    button(page, "Retry KeyError").click()
    button(page, "Retry 3 jobs").click()
    expect(page.locator("#toast")).to_have_text("Retried 3 jobs.")
    expect(page.locator("tbody tr")).to_have_count(1)
    assert (shop.app.jobs.counts()["ready"], shop.app.jobs.counts()["failed"]) == (3, 1)


def test_a_form_keeps_what_was_typed_when_it_is_refused(shop, open_page, complaints):
    shop.summarise.using(group="acme").enqueue()
    shop.app.run(burst=True)
    page = open_page()
    page.goto("limits")
    button(page, "Edit: llm for acme").click()
    form = page.locator(":popover-open")
    form.get_by_label("Hard limit").fill("lots")
    form.get_by_role("button", name="Save").click()
    expect(form.get_by_role("alert")).to_contain_text("must be a number")
    assert "400" in complaints.pop()
    page.clock.fast_forward(60_000)
    expect(form.get_by_label("Hard limit")).to_have_value("lots")
    form.get_by_label("Hard limit").fill("5,000")
    page.keyboard.press("Enter")
    expect(page.locator("[data-row=acme]")).to_contain_text("600 of 5,000")

    shop.app.limits.set("llm", soft={"tokens": 700})
    assert shop.app.limits.usage("llm", "acme").soft == {"tokens": 700}, (
        "the box that was not edited was saved"
    )
    button(page, "Reset acme").click()
    button(page, "Reset").click()
    expect(page.locator("[data-row=acme] strong")).to_have_text("0")


def test_a_signal_is_sent_and_a_schedule_is_steered(shop, open_page):
    job = shop.approve.enqueue()
    shop.app.run(burst=True)
    shop.app.schedules.set("ping", shop.echo.bind(), every=3600)
    page = open_page()
    page.goto(f"jobs/{job.id}")
    page.get_by_role("button", name="Send signal").click()
    page.get_by_label("Value").fill('{"ok": true}')
    button(page, "Send").click()
    expect(page.locator("#toast")).to_have_text("Sent the signal.")
    shop.app.run(burst=True)
    assert job.result(0) is True

    page.goto("schedules")
    button(page, "Pause ping").click()
    expect(button(page, "Resume ping")).to_be_focused()
    button(page, "Run now ping").click()
    expect(page.locator("h1")).to_have_text("shop.echo")
    expect(page.locator("#toast")).to_contain_text("Enqueued a run")
    page.goto("schedules/show?name=ping")
    button(page, "Delete ping").click()
    button(page, "Delete schedule").click()
    expect(page.get_by_text("No schedules yet")).to_be_visible()


def test_the_keyboard_reaches_jobs_and_updates_leave_focus_and_typing_alone(shop, open_page):
    first, second = shop.add.enqueue(1), shop.add.enqueue(2)
    page = open_page()
    page.goto(".")
    page.keyboard.type("gj")
    page.wait_for_url("**/ops/jobs/jobs")
    page.keyboard.type("jj")
    first.delete()
    wait_for_text(page, ".tabs", "All 1")
    page.keyboard.press("Enter")
    page.wait_for_url(f"**/{second.id}")

    page.goto("jobs")
    page.get_by_label("Task").fill(" shop.echo ")
    third = shop.echo.enqueue()
    wait_for_text(page, ".tabs", "All 2")
    page.keyboard.press("Enter")
    page.wait_for_url(re.compile("task=shop.echo&"))
    page.keyboard.type(f"/{third.id}\n")
    expect(page.locator("h1")).to_have_text("shop.echo")


def test_the_theme_follows_the_system_until_one_is_chosen(open_page):
    page = open_page(color_scheme="dark")
    page.goto(".")
    expect(page.locator("body")).to_have_css("background-color", "rgb(13, 15, 20)")
    page.locator("#theme").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(247, 248, 250)")


def test_a_signed_in_browser_cannot_be_made_to_change_things_by_another_site(bare, open_page, listen):
    job, page = bare.enqueue("anything"), open_page(auth="the token")
    page.goto("queues")
    page.get_by_label("Token").fill("the token")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Queues")

    # Another port of the same host is the hardest case, as the browser sends it the session's cookie.
    target = page.url.replace("/queues", "/jobs/delete?all=true&confirmed=1")
    other = page.context.new_page()
    other.goto(listen(HTMLResponse(f'<form method="post" action="{target}"><button>Go</button></form>')))
    button(other, "Go").click()
    expect(other.locator("main")).to_contain_text("Changes must come from the dashboard's own pages")
    assert job.info().state == "ready"

    button(page, "Pause default").click()
    expect(button(page, "Resume default")).to_be_visible()
    button(page, "Sign out").click()
    expect(page.locator("h1")).to_have_text("Sign in")
