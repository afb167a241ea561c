"""What the servers have in common: `with` starts one, and leaving the block removes it."""

from abc import ABC, abstractmethod
from typing import Self


class Service(ABC):
    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
