"""`sam local` up to its containers, which need a Docker engine."""

import json
from contextlib import ExitStack, closing
from pathlib import Path

from infra.deploy.sam_local import stores_for_containers
from infra.deploy.tools import environment_of
from tests.support.app import lambda_context
from tests.support.functions import PATIENT, learn_about_ada
from tests.support.providers import FakeGemini
from tests.support.template import sample_event
from twotier.handlers import api, extract, sweep
from twotier.handlers.runtime import Runtime


def test_the_env_file_leads_each_function_to_the_local_stores(run, tmp_path):
    def invoke(function, module, event):
        services = Runtime(view["environments"][function]).services()
        with closing(services.database):
            return module.create_handler(services)(sample_event(event), lambda_context())

    given = PATIENT | {
        "GEMINI_API_KEY": FakeGemini.key,
        "DATABASE_URL": "postgresql://a-deployment",
        "UPSTASH_REDIS_REST_URL": "https://a-deployment",
        "TWOTIER_API_KEYS": "a-deployment",
        "TWOTIER_WINDOW_MESSAGES": "1",
    }
    with ExitStack() as parts:
        gemini = parts.enter_context(FakeGemini(structured=learn_about_ada))
        given["GOOGLE_GEMINI_BASE_URL"] = gemini.url
        # To a container this machine has another name. Here, localhost plays that part.
        env_vars = parts.enter_context(stores_for_containers(tmp_path, "localhost", given))
        assert "127.0.0.1" not in env_vars.read_text()
        assert "a-deployment" not in env_vars.read_text()
        script = Path(__file__).with_name("sam_local_view.py")
        view = json.loads(
            run(environment_of("sam") / "bin/python", script, "template.yaml", env_vars)
        )
        for environment in view["environments"].values():
            assert Runtime(environment).services().settings.window_messages == 1

        assert view["routes"] == [["$default", "ApiFunction"]]
        assert json.loads(invoke("ApiFunction", api, "chat")["body"])["degraded"] == []
        assert invoke("ExtractFunction", extract, "job") == {"batchItemFailures": []}
        assert invoke("SweepFunction", sweep, "sweep") == {"redriven": 0, "queued": 0}
        assert "Lisbon" in json.loads(invoke("ApiFunction", api, "context")["body"])["system"]
