"""What the handler processes find in their environment."""

import os
import site
from collections.abc import Mapping
from pathlib import Path

REGION = "us-east-1"

# Enough for boto3 to sign a request to the local SQS, and to look nowhere else for credentials.
_DUMMY_CREDENTIALS = {
    "AWS_ACCESS_KEY_ID": "local",
    "AWS_SECRET_ACCESS_KEY": "local",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}
_AWS = {"AWS_DEFAULT_REGION": REGION, "AWS_REGION": REGION, "AWS_EC2_METADATA_DISABLED": "true"}
DUMMY_AWS = _AWS | _DUMMY_CREDENTIALS

# How to run Python and whom to trust for TLS. No key, URL or proxy is among them.
_INHERITED = (
    "DYLD_LIBRARY_PATH",
    "LD_LIBRARY_PATH",
    "PATH",
    "PYTHONDONTWRITEBYTECODE",
    "PYTHONHOME",
    "PYTHONPATH",
    "PYTHONPYCACHEPREFIX",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "TMPDIR",
)


def handler_environment(variables: Mapping[str, str], data_dir: Path) -> dict[str, str]:
    """The env file's `variables`, and next to nothing of our own environment."""
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    if "AWS_PROFILE" in variables:
        credentials = {"HOME": str(Path.home())}
    else:
        # SDKs also look for keys in files under the home folder.
        credentials = _DUMMY_CREDENTIALS | {"HOME": str(data_dir)}
    named_direct = variables.get("no_proxy") or variables.get("NO_PROXY")
    direct = ",".join(filter(None, ["127.0.0.1", "localhost", named_direct]))
    return {
        **inherited,
        **_AWS,
        **credentials,
        "PYTHONUSERBASE": site.getuserbase(),
        "PYTHONUTF8": "1",
        "TZ": "UTC",
        **variables,
        "NO_PROXY": direct,
        "no_proxy": direct,
        "OPENBLAS_NUM_THREADS": "1",
    }
