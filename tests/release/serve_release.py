"""Runs in a release's own code. Each line of input names a method of its App, with arguments."""

import json
import os
import sys
from types import SimpleNamespace

from word_embedder import WordEmbedder

from tests.support.app import App, lambda_context
from tests.support.notation import notation_extractor
from twotier.handlers import extract


class Released(App):
    def call(self, *request):
        return vars(super().call(*request))

    def take_jobs(self):
        bodies = [job.model_dump_json() for job in self.queue.jobs]
        self.queue.jobs.clear()
        return bodies

    def deliver(self, body):
        attributes = {"MessageGroupId": "group", "ApproximateReceiveCount": "1"}
        record = {"messageId": "1", "receiptHandle": "1", "body": body, "attributes": attributes}
        return extract.create_handler(self.services)({"Records": [record]}, lambda_context())

    def loaded_files(self):
        ours = [module for name, module in sys.modules.items() if name.split(".")[0] == "twotier"]
        return [module.__file__ for module in ours]


def main(database_url, upstash, settings):
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # the handlers log to stdout
    upstash, extractor = SimpleNamespace(**upstash), notation_extractor()
    app = Released(database_url, upstash, WordEmbedder(), extractor=extractor, **settings)
    for method, *arguments in map(json.loads, sys.stdin):
        print(json.dumps(getattr(app, method)(*arguments)), file=answers, flush=True)
    app.close()


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
