"""`fairlane demo`."""

import re


def test_the_demo_finishes_both_groups_in_a_store_of_its_own(fleet, tmp_path):
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    demo = fleet.command("demo", TMPDIR=str(temporary))
    assert demo.wait(100) == 0
    for group in ("big", "small"):
        enqueued = re.search(rf'"{group}" enqueues ([\d,]+)', demo.log)[1]
        assert re.search(rf"^ *{group} +{enqueued} +[1-9][\d,]+ ", demo.log, re.MULTILINE)
    assert re.search(r"was done before [1-9]", demo.log)
    assert not list(temporary.iterdir())
    assert not (tmp_path / "jobs.db").exists()
