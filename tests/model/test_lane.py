"""Lane keys hold any text, and no name can pose as another part."""

from hypothesis import given
from hypothesis import strategies as st

from fairlane.model.lane import Lane, LaneFilter, group_prefix_of, past

NAMES = st.text(min_size=1, max_size=4) | st.sampled_from(["a", "a/", "/t=a/", "g=a", "%2F", "a,b", "\0"])
LANES = st.builds(Lane, NAMES, st.integers(-100, 100), NAMES, NAMES, st.lists(NAMES, max_size=2).map(tuple))
CHOICES = st.none() | st.frozensets(NAMES, max_size=3)
FILTERS = st.builds(LaneFilter, CHOICES, CHOICES, CHOICES)


@given(LANES)
def test_a_key_reads_back_as_its_lane_and_holds_no_control_character(lane):
    assert Lane.parse(lane.key) == lane
    assert min(lane.key) >= " "
    assert group_prefix_of(lane.key) == lane.group_prefix < lane.key < past(lane.group_prefix)


def test_higher_priorities_sort_first():
    priorities = range(100, -101, -1)
    keys = [Lane("q", priority, "g", "t").key for priority in priorities]
    assert keys == sorted(keys)


@given(st.lists(LANES, min_size=2, max_size=6), st.booleans())
def test_a_scan_never_leaps_over_a_lane_that_is_wanted(lanes, same_queue):
    target = lanes[0]
    wanted = LaneFilter(queues=frozenset({target.queue}), groups=frozenset({target.group}))
    for lane in lanes[1:]:
        key = (Lane(target.queue, target.priority, lane.group, lane.task) if same_queue else lane).key
        assert wanted.resume_after(key) >= key
        assert key >= target.key or wanted.resume_after(key) < target.key
