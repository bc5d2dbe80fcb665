"""examples/flask_reports."""

from tests.listening import client_of


def test_a_report_is_made_in_the_application_context(fleet, copy_example):
    copy_example("flask_reports")
    with client_of(fleet.python("-m", "flask", "--app", "reports:web", "run", "--port", 0)) as client:
        started = client.post("/reports", data={"text": "one two three"}, follow_redirects=True)
        assert started.json() == {"state": "ready", "report": None}
        assert fleet.launch("--burst", app="reports").wait() == 0
        assert client.get(started.url).json() == {"state": "succeeded", "report": "Words: 3"}
        assert client.get("/reports/nonsense").status_code == 404
