"""The services of a deployed function, built on its first event."""

import os
from functools import cache

from twotier.bootstrap import Services
from twotier.settings import Settings


@cache
def deployed_services() -> Services:
    return Services(Settings.from_variables(os.environ))
