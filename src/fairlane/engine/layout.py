"""Makes a draft of the graph that some calls span. Nothing here recurses along edges."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from fairlane.codec.fit import SCALARS
from fairlane.codec.template import Source, Templates, sources_in
from fairlane.engine.prepare import current_group, lane_key, refuse_options, too_large, with_limit_keys
from fairlane.errors import InvalidArguments, InvalidWorkflow
from fairlane.model.call import Call, JobOptions
from fairlane.model.draft import Draft
from fairlane.model.graph import HEAD, JOINS, MOST_NODES, Head, Join, Node, runs_of
from fairlane.model.placeholders import First

_NOT_FOR_NODES = ("idempotency_key", "on_duplicate", "key_ttl", "debounce", "connection")
_REFERENCE_BYTES = 5


def workflow(
    root: Call[Any], on_success: Call[Any] | None, cleanup: Call[Any] | None, max_payload: int
) -> Draft[JobOptions]:
    graph = _Graph([root])
    head = Head(root.options.task, 0, runs_of([graph.indexes[root]]))
    if on_success is not None:
        head.on_success = graph.add_handler("on_success", on_success, root)
    if cleanup is not None:
        head.cleanup = graph.add_handler("cleanup", cleanup, root)
        if graph.inputs[cleanup] != [root] or cleanup in graph.templated:
            raise InvalidWorkflow("cleanup runs when jobs have not succeeded, so it cannot depend on any.")
    draft = graph.draft(head, max_payload)
    for index in (head.on_success, head.cleanup):
        if index is not None:
            draft.nodes[index].is_handler, draft.nodes[index].is_cleanup = True, index == head.cleanup
    return draft


def gathering(
    name: str, parent: bytes, calls: Sequence[Call[Any]], max_payload: int
) -> tuple[Draft[JobOptions], list[int]]:
    """The draft, and each call's index in it."""
    graph = _Graph(calls)
    positions = [graph.indexes[call] for call in calls]
    return graph.draft(Head(name, 0, runs_of(set(positions)), parent=parent), max_payload), positions


class _Graph:
    def __init__(self, results: Iterable[Call[Any]]) -> None:
        self.indexes: dict[Source, int] = {}
        self.inputs: dict[Source, list[Source]] = {}
        self.templated: set[Source] = set()
        self._calls: list[Call[Any]] = []
        self._joins: list[First] = []
        for call in results:
            self._add(_checked("A workflow or a gather", call))

    def add_handler(self, option: str, call: Call[Any], root: Call[Any]) -> int:
        if _checked(option, call) in self.indexes:
            raise InvalidWorkflow(f"{option} is already a part of the workflow. Bind its task again.")
        self._add(call)
        self.inputs[call] = list(dict.fromkeys([root, *self.inputs[call]]))
        return self.indexes[call]

    def draft(self, head: Head, max_payload: int) -> Draft[JobOptions]:
        head.jobs, indexes = len(self._calls), self.indexes
        feeds: dict[Source, list[int]] = {source: [] for source in indexes}
        for source, inputs in self.inputs.items():
            for each in inputs:
                feeds[each].append(indexes[source])
        for start, stop in head.results:
            for call in self._calls[start:stop] if head.parent else ():
                feeds[call].append(HEAD)
        draft: Draft[JobOptions] = Draft([], [], [], [], head=head)
        templates, group, options = Templates(indexes), current_group(), None
        for call in self._calls:
            if call.options is not options:
                options = call.options
                refuse_options(options, "inside a workflow or a gather", *_NOT_FOR_NODES)
                lane = lane_key(
                    options.queue, options.priority, options.group or group, options.task, options.requires
                )
            node, inputs = Node(runs_of(feeds[call])), self.inputs[call]
            if inputs:
                node.inputs, node.delay = runs_of(map(indexes.__getitem__, inputs)), options.delay
                node.is_template = call in self.templated
            payload = (
                templates.encode(call) if node.is_template else options.codec.encode(call.args, call.kwargs)
            )
            if len(payload) > max_payload + _REFERENCE_BYTES * len(inputs):
                raise too_large(f"The arguments of {options.task} take", len(payload), max_payload)
            draft.options.append(options)
            # A job that waits gets its limits' keys from a worker, once its arguments are known.
            draft.lanes.append(with_limit_keys(draft, lane, call) if options.limits and not inputs else lane)
            draft.payloads.append(payload)
            draft.nodes.append(node)
        draft.joins = [
            Join(
                join._k,
                runs_of(indexes[call] for call in join._calls),
                runs_of(feeds[join]),
                runs_of(self._serving_only(join, feeds) if join._cancel_rest else ()),
            )
            for join in self._joins
        ]
        return draft.renewed()

    def _add(self, last: Call[Any]) -> None:
        """Number it after all that it depends on."""
        if last in self.indexes:
            return
        path = [(last, self._enter(last))]
        while path:
            for each in path[-1][1]:
                if each not in self.inputs:
                    path.append((each, self._enter(each)))  # type: ignore[arg-type]
                    break
                if each not in self.indexes:
                    raise InvalidWorkflow(f"{each!r} depends on itself, by way of after().")
            else:
                self._number(path.pop()[0])

    def _enter(self, source: Source) -> Iterator[Source]:
        if len(self.inputs) == MOST_NODES:
            raise InvalidWorkflow(f"A graph may have {MOST_NODES:,} nodes, and this one has more.")
        inputs: list[Source] = list(source._calls) if isinstance(source, First) else self._inputs_of(source)
        self.inputs[source] = inputs
        return iter(inputs)

    def _inputs_of(self, call: Call[Any]) -> list[Source]:
        if not (call.kwargs or call.predecessors) and SCALARS.issuperset(map(type, call.args)):
            return []
        try:
            used = list(sources_in((call.args, dict(call.kwargs))))
        except RecursionError:
            raise InvalidArguments(
                f"The arguments of {call.options.task} are nested too deeply, or hold themselves."
            ) from None
        if used:
            self.templated.add(call)
        return list(dict.fromkeys([*used, *call.predecessors]))

    def _number(self, source: Source) -> None:
        if isinstance(source, First):
            self.indexes[source] = JOINS + len(self._joins)
            self._joins.append(source)
        else:
            self.indexes[source] = len(self._calls)
            self._calls.append(source)

    def _serving_only(self, join: First, feeds: dict[Source, list[int]]) -> Iterator[int]:
        """The jobs whose every path leads through this join, as far back as the next."""
        served: dict[Source, int] = {}
        spare: list[Source] = [join]
        while spare:
            for each in self.inputs[spare.pop()]:
                served[each] = served.get(each, 0) + 1
                if served[each] == len(feeds[each]) and isinstance(each, Call):
                    spare.append(each)
                    yield self.indexes[each]


def _checked(what: str, call: Call[Any]) -> Call[Any]:
    if type(call) is not Call:
        raise InvalidWorkflow(f"{what} takes calls made by task.bind(...), not {call!r}.")
    return call
