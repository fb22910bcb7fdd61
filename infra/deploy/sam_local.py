"""Stores for `sam local`, and the file that tells its containers where they are."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from twotier.adapters.postgres.diagnosis import migrate_and_report
from twotier.adapters.providers.table import CHOOSING_KEYS
from twotier.bootstrap import Services
from twotier.local.processes import write_private  # type: ignore[import-not-found]
from twotier.local.stores.start import run_stores  # type: ignore[import-not-found]
from twotier.settings import Settings, variable_name

from . import CHECKOUT

_EXAMPLE = CHECKOUT / "infra/events/env.example.json"
_VISIBILITY_SECONDS = 720


@contextmanager
def stores_for_containers(data_dir: Path, host: str, given: Mapping[str, str]) -> Iterator[Path]:
    """Only the model keys are taken from `given`, whose stores may be a deployment's."""
    data_dir.mkdir(parents=True, exist_ok=True)
    with run_stores(Settings(), data_dir, durable=False) as stores:
        addresses = stores.addresses(Settings(), _VISIBILITY_SECONDS)
        settings = Settings(**addresses)
        migrate_and_report(Services(settings).database)
        found = {variable_name(field): settings.require(field) for field in addresses}
        variables = {name: value.replace("127.0.0.1", host) for name, value in found.items()}
        variables |= {name: given.get(name, "") for name in CHOOSING_KEYS}
        example = json.loads(_EXAMPLE.read_text(encoding="utf-8"))["Parameters"]
        filled = {name: variables.get(name, value) for name, value in example.items()}
        write_private(data_dir / "env.json", json.dumps({"Parameters": filled}, indent=2))
        yield data_dir / "env.json"
