"""schemathesis, against the whole stack and the document that it serves."""

import subprocess
import sys
from pathlib import Path
from uuid import uuid4

# An over-long field is a 413 here, which schemathesis does not count as a refusal by default.
CONFIGURATION = """
[checks]
negative_data_rejection.expected-statuses = [400, 401, 403, 404, 405, 413, 422]
# Some rules are beyond a schema: text is not blank, a zone exists, a cursor is ours.
positive_data_acceptance.enabled = false
"""


def test_generated_requests_find_no_500_and_no_reply_that_differs_from_the_document(
    stack, tmp_path
):
    (tmp_path / "schemathesis.toml").write_text(CONFIGURATION)
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{stack.url}/openapi.json"),
        *("-H", f"Authorization: Bearer {stack.api_key}", "-H", f"X-User-Id: {uuid4()}"),
        *("--phases=fuzzing", "--max-examples=10", "--seed=1", "--generation-database=none"),
        "--suppress-health-check=all",
    ]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
