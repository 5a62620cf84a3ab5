"""Objects that stand for something on the GPU, or in progress, and so have no copies."""

from collections.abc import Iterator
from typing import ClassVar, NoReturn, SupportsIndex, TypeVar

from ._errors import CopyError

_Item = TypeVar("_Item")


class Uncopyable:
    """Refuses `copy.copy`, `copy.deepcopy` and `pickle`, which all ask `__reduce_ex__`."""

    _INSTEAD_OF_COPYING: ClassVar[str]

    def __reduce_ex__(self, protocol: SupportsIndex) -> NoReturn:
        raise CopyError(
            f"a {type(self).__name__} cannot be copied or pickled; {self._INSTEAD_OF_COPYING}"
        )


class Stream(Uncopyable, Iterator[_Item]):
    """What a generation yields. A copy would take items away from its original."""

    _INSTEAD_OF_COPYING = "collect it with list(), or share it with itertools.tee()"

    def __init__(self, items: Iterator[_Item]) -> None:
        self._items = items

    def __next__(self) -> _Item:
        return next(self._items)
