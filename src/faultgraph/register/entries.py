"""What the register knows of each asset, beside its rows, windows and alarms."""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import TypeAdapter

from faultgraph.data.clock import Clock

# Whole rows; tags that are sent when they change; or tags that are polled, and left out while they are bad.
Form = Literal["rows", "tags", "polled"]

ONLY_PLANT = "plant"  # the asset of a daily job without a fleet, whose files may have any name


@dataclass(eq=False)
class AssetEntry:
    """Its fields' names are the stored format. Times are those of its rows as they came."""

    name: str
    clock: Clock
    form: Form = "rows"
    step: int | None = None  # the model's, or else its rows'
    max_gap: int | None = None  # the longest silence that a reading is held over, if not the usual one
    by_files: bool = False  # whether a daily job brought its last rows
    absent: tuple[str, ...] = ()  # sensors that none of its files has had, and that raise no alarm
    paths: dict[str, str] = field(default_factory=dict)  # by sensor, the gateway's tag that feeds it

    rows: int = 0  # that it has had in all
    heard: float = 0  # when its last new row came, in seconds since 1970
    newest: int | None = None
    front: int | None = None  # the newest of the rows that came last
    doubted: int | None = None  # rows from here on lie beyond a break, and the asset went on before it
    resumed: int | None = None  # the first row after the last break
    slow: int = 0  # rows in a row that came over a step after the row before
    interval: int = 0  # between the last two
    folded: int = 0  # the last entry of the journal whose rows are in blocks
    dropped: int | None = None  # rows up to here are no longer kept, and are not taken again

    made_with: str = ""  # what its checkpoints depend on
    checkpoints: int = 0  # how many have been made
    answered: int | None = None  # the last row that the engine has had
    changed: int | None = None  # the earliest row that came late, until the engine has had it

    @property
    def tagged(self) -> bool:
        return self.form != "rows"


ENTRY = TypeAdapter(AssetEntry)
