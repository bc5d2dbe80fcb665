"""A Flask app whose jobs run in its application context. From this folder:

flask --app reports:web run
fairlane worker reports
curl -L -d text=one+two+three http://127.0.0.1:5000/reports
"""

from flask import Flask, abort, current_app, redirect, request, url_for

from fairlane import App, JobNotFound

web = Flask(__name__)
web.config["REPORT_TITLE"] = "Words"
app = App()


@app.middleware
def application_context(ctx):
    with web.app_context():  # its teardown gives back what extensions hold, such as a database session
        yield


@app.task
def count_words(text: str) -> str:
    return f"{current_app.config['REPORT_TITLE']}: {len(text.split())}"


@web.post("/reports")
def start():
    job = count_words.enqueue(request.form["text"])
    return redirect(url_for("show", id=job.id), 303)


@web.get("/reports/<id>")
def show(id):
    try:
        job = count_words.job(id)
    except JobNotFound:
        abort(404)
    state = job.info().state
    return {"state": state, "report": job.result() if state == "succeeded" else None}
