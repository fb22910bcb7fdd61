"""Stores for `sam local`, and the file that tells its containers where they are."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from twotier.adapters.aws.parameters import PROVIDER_SECRETS
from twotier.adapters.postgres.diagnosis import migrate_and_report
from twotier.bootstrap import Services
from twotier.local.processes import write_private  # type: ignore[import-not-found]
from twotier.local.stores.start import run_stores  # type: ignore[import-not-found]
from twotier.settings import Settings, variable_name

from . import CHECKOUT
from .plan import settings_in

_EXAMPLE = CHECKOUT / "infra/events/env.example.json"
_VISIBILITY_SECONDS = 720
# In a container, these hosts would be the container itself.
_LOOPBACK = re.compile(r"(?<=[/@])(localhost|127\.0\.0\.1|\[::1\])(?=[:/]|$)")


@contextmanager
def stores_for_containers(data_dir: Path, host: str, given: Mapping[str, str]) -> Iterator[Path]:
    """Takes every setting from `given` but the stores and server keys, which may be a stack's."""
    chosen = settings_in(given)
    data_dir.mkdir(parents=True, exist_ok=True)
    with run_stores(Settings(), data_dir, durable=False) as stores:
        addresses = stores.addresses(Settings(), _VISIBILITY_SECONDS)
        settings = Settings(**addresses)
        migrate_and_report(Services(settings).database)
        local = {variable_name(field): settings.require(field) for field in addresses}
        variables = {
            name: _LOOPBACK.sub(host, value) if "_URL" in name else value
            for name, value in (chosen | local).items()
        }
        example = json.loads(_EXAMPLE.read_text(encoding="utf-8"))["Parameters"]
        # A key that is left out would be filled in from the shell that runs `sam local`.
        filled = example | dict.fromkeys(PROVIDER_SECRETS, "")
        filled |= {name: variables.pop(name) for name in filled.keys() & variables.keys()}
        filled["TWOTIER_SETTINGS"] = json.dumps(variables)
        write_private(data_dir / "env.json", json.dumps({"Parameters": filled}, indent=2))
        yield data_dir / "env.json"
