"""What each of the ranking's signals earns: the same questions, asked with it turned off."""

import numpy as np

from tests.bench.report import progress, table
from twotier.adapters.postgres.search.ranking import Ranking

# Each signal, and the values of Ranking's fields that turn it off.
SIGNALS = {
    "meaning": {"meaning": 0},
    "keywords": {"meaning": 1},
    "length": {"length": 0},
    "prefix": {"prefix": 0},
    "date": {"date": 0},
    "speaker": {"speaker": 0},
    "assistant": {"assistant": 0},
    "lasting": {"lasting": 0},
    "asking": {"asking": 0},
    "context": {"context": 0},
    "repeat": {"repeat": 0},
    "floor": {"floor": -9, "floor_of_best": 0},
}


def mean(by_user, without=None):
    """Of all the questions' figures in {user: figures}."""
    return np.mean([x for user, figures in by_user.items() if user != without for x in figures])


def gains(signals, score):
    """A table of how much each signal adds to each measure.

    `score(ranking)` gives {measure: {user: figures}}. The first measure is also taken with each
    user left out, which shows a gain that rests on one user.
    """
    shipped, rows = score(Ranking()), []
    first = next(iter(shipped))
    for signal in signals:
        progress(f"Asking without {signal}")
        off = score(Ranking(**SIGNALS[signal]))
        overall = (_signed(mean(shipped[name]) - mean(off[name])) for name in shipped)
        rows.append([f"`{signal}`", *overall, *_by_user(shipped[first], off[first])])
    header = ["Gain from", *shipped, f"{first}, with each user left out", "Users helped, hurt"]
    return table(header, rows)


def _by_user(on, off):
    left_out = [mean(on, user) - mean(off, user) for user in on if len(on) > 1]
    own = np.round([np.mean(on[user]) - np.mean(off[user]) for user in on], 6)
    return " ".join(map(_signed, left_out)), f"{sum(own > 0)}, {sum(own < 0)}"


def _signed(gain):
    return f"{gain:+,.1f}" if round(gain, 1) else "0"
