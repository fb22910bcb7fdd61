"""The Lambda entry points, and the HTTP routes behind them."""

from twotier.handlers import cold_start

cold_start.begin()
