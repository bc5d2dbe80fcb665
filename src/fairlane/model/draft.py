"""Checked and encoded jobs that are to be enqueued together. Making one needs no store."""

from collections.abc import Iterable
from typing import cast

from msgspec import Struct
from msgspec.structs import replace
from uuid_utils import uuid7

from fairlane.model.call import JobSettings
from fairlane.model.graph import Head, Join, Node, id_at, new_stem

MOST_JOBS = 5000
MOST_BYTES = 16 * 2**20
"""Past either, one commit would hold the store up, so the jobs are staged in pages."""


class Draft[S: JobSettings](Struct, omit_defaults=True):
    ids: list[bytes]
    options: list[S]
    lanes: list[str]
    payloads: list[bytes]
    has_order: bool = False
    has_keys: bool = False
    has_connection: bool = False
    nodes: list[Node] = []
    """For a graph, one for each job."""
    joins: list[Join] = []
    head: Head | None = None
    existing: set[int] = set()
    """Once it is written: the positions that made no job, whose ids are now those of earlier ones."""

    def is_large(self) -> bool:
        return len(self.ids) > MOST_JOBS or sum(map(len, self.payloads)) > MOST_BYTES

    def part(self, positions: Iterable[int]) -> Draft[S]:
        """Those jobs alone."""
        chosen = list(positions)
        return Draft(
            [self.ids[at] for at in chosen],
            [self.options[at] for at in chosen],
            [self.lanes[at] for at in chosen],
            [self.payloads[at] for at in chosen],
            self.has_order,
            nodes=[self.nodes[at] for at in chosen] if self.nodes else [],
        )

    def storable(self) -> Draft[JobSettings]:
        """With no ids, and nothing that is this process's own."""
        options = [each.storable() for each in self.options]
        return replace(cast(Draft[JobSettings], self), ids=[], options=options)

    def renewed(self) -> Draft[S]:
        """With ids that are new."""
        if not self.head:
            return replace(self, ids=[uuid7().bytes for _ in self.lanes])
        stem = new_stem(gathered=self.head.parent is not None)
        return replace(self, ids=[id_at(stem, index) for index in range(len(self.lanes))])

    @property
    def result_position(self) -> int:
        """Of the job that stands for a workflow, or for a draft of one."""
        return self.head.results[0][0] if self.head else 0
