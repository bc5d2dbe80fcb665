"""What is kept with a job stays small and storable."""

from fairlane.model.details import MAX_HISTORY, MAX_MESSAGE, Details, Failure, Run


def test_a_job_with_no_options_and_no_past_stores_nothing():
    assert Details().encode() == b""
    assert Details.decode(b"") == Details()


def test_a_long_history_keeps_its_first_run_and_its_latest():
    details = Details()
    for attempt in range(1, 201):
        details.remember(Run(attempt, "failed", 0, 0, "worker"))
    assert [run.attempt for run in details.history] == [1, *range(202 - MAX_HISTORY, 201)]


def test_a_long_message_keeps_both_of_its_ends():
    message = Failure.of(ValueError(f"start{'x' * 10**5}end")).message
    assert message.startswith("start") and message.endswith("end")
    assert len(message) < MAX_MESSAGE + 50


def test_a_traceback_shows_the_cause():
    try:
        raise ValueError("outer") from KeyError("inner")
    except ValueError as error:
        assert "KeyError: 'inner'" in Failure.of(error).traceback
