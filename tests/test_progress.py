import io
import sys
import threading

from tfnodule.progress import progress_bar


def test_a_bars_clock_runs_through_a_long_step(monkeypatch):
    ticked = threading.Event()

    class Terminal(io.StringIO):
        def isatty(self):
            return True

        def write(self, text):
            if "[00:00" not in text and "Waiting" in text:
                ticked.set()

    monkeypatch.setattr(sys, "stderr", Terminal())
    with progress_bar(None, "Waiting", total=1):
        assert ticked.wait(30)
