"""Which folds are for training, for validation and for the test."""

from collections.abc import Collection, Sequence
from typing import Literal, Self

from tfnodule.errors import InputError
from tfnodule.settings import Settings

SplitName = Literal["train", "validation", "test"]


class Split(Settings):
    train: tuple[int, ...]
    validation: tuple[int, ...]
    test: tuple[int, ...]

    @classmethod
    def default(cls, folds: Collection[int]) -> Self:
        """The highest fold is the test and the next is validation, as long as one is left to train on."""
        first, *others = sorted(set(folds))
        return cls(train=(first, *others[:-2]), validation=tuple(others[-2:-1]), test=tuple(others[-1:]))

    @property
    def all(self) -> tuple[int, ...]:
        return tuple(sorted({*self.train, *self.validation, *self.test}))

    def changed(
        self, *, validation: Sequence[int] | None = None, test: Sequence[int] | None = None
    ) -> "Split":
        """With other held-out folds. Those that are not given stay, or move out of the others' way."""
        folds = self.all
        given = [*(validation or ()), *(test or ())]
        if unknown := sorted(set(given) - set(folds)):
            raise InputError(f"there is no fold {unknown[0]}; the records have {', '.join(map(str, folds))}")
        if shared := sorted(set(validation or ()) & set(test or ())):
            raise InputError(f"fold {shared[0]} cannot be for both validation and the test")
        if test is None:
            test = _beside(self.test, folds, taken=given)
        if validation is None:
            validation = _beside(self.validation, folds, taken=test)
        train = tuple(fold for fold in folds if fold not in (*validation, *test))
        if not train:
            raise InputError("validation and the test take every fold, which leaves none to train on")
        return Split(train=train, validation=tuple(sorted(set(validation))), test=tuple(sorted(set(test))))

    def following(self, other: "Split") -> "Split":
        """With the other's held-out folds, where there are such folds here and some are left to train on."""
        validation, test = (
            [fold for fold in folds if fold in self.all] for folds in (other.validation, other.test)
        )
        if set(self.all) <= {*validation, *test}:
            return self
        return self.changed(validation=validation or None, test=test or None)

    def folds(self, name: SplitName) -> tuple[int, ...]:
        if name not in type(self).model_fields:
            raise InputError(f"there is no split {name!r}; choose from train, validation, test")
        return getattr(self, name)


def _beside(wanted: Sequence[int], folds: Sequence[int], *, taken: Sequence[int]) -> Sequence[int]:
    """Those of `wanted` that are free, or else the highest fold that is."""
    free = [fold for fold in folds if fold not in taken]
    return [fold for fold in wanted if fold in free] or free[-1:] * bool(wanted)
