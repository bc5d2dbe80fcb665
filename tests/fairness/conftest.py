from tests.fleet import fleet_fixture

fleet = fleet_fixture("tests.fairness.tasks")
