"""What the user knows about the number of speakers."""

from dataclasses import dataclass

from spkrec.errors import SpkrecError


@dataclass(frozen=True)
class Bounds:
    fewest: int = 1
    most: int | None = None

    def __post_init__(self) -> None:
        if self.fewest < 1 or (self.most is not None and self.most < self.fewest):
            raise SpkrecError(
                f"there cannot be at least {self.fewest} speakers and at most {self.most}. "
                "Correct `min_speakers` or `max_speakers`."
            )

    @classmethod
    def of(cls, num_speakers: int | None, max_speakers: int | None) -> "Bounds":
        for name, value in {"num_speakers": num_speakers, "max_speakers": max_speakers}.items():
            if value is not None and value < 1:
                raise SpkrecError(f"`{name}` is {value}. Give 1 or more, or leave it out.")
        if num_speakers and max_speakers and num_speakers > max_speakers:
            raise SpkrecError("`num_speakers` is more than `max_speakers`. Give only one of them.")
        return cls(num_speakers or 1, num_speakers or max_speakers)

    def nearest(self, num_speakers: int) -> int:
        return max(self.fewest, min(num_speakers, self.most or num_speakers))

    def allow(self, num_speakers: int) -> bool:
        return self.nearest(num_speakers) == num_speakers


UNKNOWN = Bounds()
