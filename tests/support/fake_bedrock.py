"""Bedrock: Claude, and Titan's and Cohere's embeddings with the rules that they enforce."""

import re
from urllib.parse import unquote

from tests.support.fake_anthropic import FakeAnthropic
from tests.support.fake_gemini import bag_of_words
from tests.support.fake_model import require

_COHERE = {"texts", "input_type", "embedding_types", "truncate"}
# Each model's fields, and its sizes with the default first.
_MODELS = {
    "amazon.titan-embed-text-v1": ({"inputText"}, [1536]),
    "amazon.titan-embed-text-v2:0": ({"inputText", "dimensions", "normalize"}, [1024, 512, 256]),
    "cohere.embed-multilingual-v3": (_COHERE, [1024]),
    "us.cohere.embed-v4:0": (_COHERE | {"output_dimension"}, [1536, 1024, 512, 256]),
}
_MALFORMED = "Malformed input request, please reformat your input and try again."


class FakeBedrock(FakeAnthropic):
    embed = staticmethod(bag_of_words)

    def check(self, request):
        if "embed" not in request.path:
            return super().check(request)
        signature, body = request.headers.get("Authorization", ""), request.body
        require(re.match(r"AWS4-HMAC-SHA256 .*/bedrock/aws4_request", signature), "Denied", 403)
        require(_model(request) in _MODELS, "The provided model identifier is invalid.")
        fields, sizes = _MODELS[_model(request)]
        require(set(body) <= fields and _size(request) in sizes, _MALFORMED)
        if "inputText" in fields:
            require(0 < len(body["inputText"].encode()) <= 8192, "Too many input tokens.")
            return "embed", False
        require(body["input_type"] in ("search_query", "search_document"), _MALFORMED)
        require(0 < len(body["texts"]) <= 96, _MALFORMED)
        if "output_dimension" in fields:
            require(body.get("truncate") in (None, "NONE", "LEFT", "RIGHT"), _MALFORMED)
        else:
            limit = 2048 if body.get("truncate") in ("START", "END") else 512
            require(max(map(len, body["texts"])) <= limit, _MALFORMED)
        return "embed", False

    def answer(self, request, exchange, kind, streams, outcome):
        if kind != "embed":
            return super().answer(request, exchange, kind, streams, outcome)
        body, size = request.body, _size(request)
        if "inputText" in body:
            return exchange.send_json(200, {"embedding": self.embed(body["inputText"], size)})
        vectors = [self.embed(text, size) for text in body["texts"]]
        by_type = {"float": vectors} if "embedding_types" in body else vectors
        return exchange.send_json(200, {"embeddings": by_type})


def _model(request):
    return unquote(re.fullmatch(r"/model/(.+)/invoke", request.path)[1])


def _size(request):
    default = _MODELS[_model(request)][1][0]
    return request.body.get("dimensions") or request.body.get("output_dimension") or default
