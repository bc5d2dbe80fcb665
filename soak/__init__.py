"""Long runs that check that nothing grows or slows down over time. `docs/soaks.md` has the method."""
