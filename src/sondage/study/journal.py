"""An append-only list of events with the ledger that they add up to. This one lives in memory."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

from sondage.errors import SondageError
from sondage.study.events import Event
from sondage.study.ledger import Ledger


class Journal:
    def __init__(self, ledger: Ledger | None = None) -> None:
        self._ledger = ledger or Ledger()
        self._position = 0
        self._events: list[Event] = []
        self._threads = threading.RLock()
        self._asking = threading.Lock()
        self._driving = threading.Lock()

    @contextmanager
    def reading(self) -> Iterator[Ledger]:
        """The ledger as of now. No other thread can change it until the block ends, so keep that short."""
        with self._threads:
            if self._is_behind():
                with self._locked():
                    self._catch_up()
            yield self._ledger

    def update(self, decide: Callable[[Ledger], Sequence[Event]]) -> Sequence[Event]:
        """Record the events that `decide` gives for the ledger as of now. They are safe once this returns."""
        with self._threads, self._locked():
            self._catch_up()
            if events := decide(self._ledger):
                self._append(events)
                self._catch_up()
            return events

    def record(self, *events: Event) -> None:
        self.update(lambda _: events)

    def asking(self) -> AbstractContextManager[object]:
        """Held while runs are chosen, so that two askers do not choose the same. Results can be told meanwhile."""
        return self._asking

    @contextmanager
    def driving(self) -> Iterator[None]:
        if not self._driving.acquire(blocking=False):
            raise SondageError("The study is already being run. Wait for that call to end.")
        try:
            yield
        finally:
            self._driving.release()

    def _catch_up(self) -> None:
        try:
            self._replay()
        except BaseException:
            # Even Ctrl-C may have left an event half applied.
            self._ledger, self._position = Ledger(), 0
            raise

    def _is_behind(self) -> bool:
        return self._position < len(self._events)

    def _locked(self) -> AbstractContextManager[object]:
        return nullcontext()

    def _replay(self) -> None:
        for event in self._events[self._position :]:
            self._ledger.apply(event)
        self._position = len(self._events)

    def _append(self, events: Sequence[Event]) -> None:
        self._events.extend(events)
