"""What a run found: its figures, and the checks that they must pass."""

from dataclasses import dataclass, field


@dataclass
class Report:
    title: str
    lines: list[str] = field(default_factory=list)
    passed: bool = True

    def note(self, figure: str) -> None:
        self.lines.append(f"      {figure}")

    def check(self, holds: bool, figure: str) -> None:
        self.lines.append(f"{'ok  ' if holds else 'FAIL'}  {figure}")
        self.passed &= holds

    def check_flat(self, name: str, samples: list[float], *, slack: float) -> None:
        """The first quarter is warm-up. The last one's peak may pass the second's by a tenth, and `slack`."""
        quarter = len(samples) // 4
        early, late = max(samples[quarter : 2 * quarter]), max(samples[-quarter:])
        figure = f"{name}: at most {early:.4g} in the second quarter, {late:.4g} in the last"
        self.check(late <= 1.1 * early + slack, figure)

    def check_workers(self, workers) -> None:
        """Stops them."""
        clean = [worker.running and worker.stop() == 0 for worker in workers]
        errors = [line for worker in workers for line in worker.log.splitlines() if " ERROR " in line]
        self.check(
            all(clean) and not errors, f"workers that lasted: {sum(clean)}; errors logged: {errors[:3]}"
        )

    def __str__(self) -> str:
        return "\n".join([self.title, *self.lines, ""])
