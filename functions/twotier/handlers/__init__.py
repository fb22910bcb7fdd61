"""The Lambda entry points, and the HTTP routes behind them."""
