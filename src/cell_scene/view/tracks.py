"""What the slider needs of a plan or a bag."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from cell_scene.view.lanes import Lanes
from cell_scene.view.moments import Moment


class Landmark(NamedTuple):
    """A place to jump to: where a contact begins, or a doubt does."""

    place: float
    text: str
    moment: Moment


class Track(Protocol):
    """Moments along an axis.

    problems: What is wrong with the input as a whole, such as a bag that is cut off.
    doubts: Why it is not clear apart from contacts, the one that decides the verdict first.
    """

    label: str
    start: float
    end: float
    resolution: float
    verdict: str

    @property
    def lanes(self) -> Lanes: ...

    @property
    def problems(self) -> Sequence[str]: ...

    @property
    def contacts(self) -> Sequence[Landmark]: ...

    @property
    def doubts(self) -> Sequence[Landmark]: ...

    def moment_at(self, place: float) -> Moment: ...
