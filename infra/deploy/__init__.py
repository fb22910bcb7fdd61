"""What `make deploy` and its neighbours run. It works from a checkout, and is in no package."""

from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
