"""Each module here is a subcommand of `scripts/bench`, described by its docstring.

It has `add_options(parser)`, and `run(options, stores)`, which prints its report.
"""
