"""Titan's and Cohere's embedding models on Amazon Bedrock."""

import json
from collections.abc import Generator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import botocore.session
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

from twotier.adapters.providers.deadline_http import Deadline, client_for
from twotier.adapters.providers.embedding_calls import BatchEmbedder, Role
from twotier.adapters.providers.model_failures import BEDROCK_ROLE, Service
from twotier.settings import Settings


class BedrockEmbedder(BatchEmbedder):
    """botocore signs the requests. Its client is not used, as it has no deadline for one call."""

    def __init__(self, settings: Settings, model: str, dimensions: int | None) -> None:
        service = Service(
            provider="Bedrock",
            model=model,
            credential=BEDROCK_ROLE,
            model_setting="TWOTIER_EMBEDDING_MODEL",
            url_setting="AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
            option_settings="TWOTIER_EMBEDDING_DIMENSIONS",
        )
        self._is_cohere = "cohere." in model
        if self._is_cohere:
            super().__init__(service, dimensions, batch_texts=96, max_bytes=2_048)
        else:
            super().__init__(service, dimensions, batch_texts=1, max_bytes=8_000, calls_at_once=8)
        self._region = settings.require("aws_region")
        url = (
            settings.aws_endpoint_url_bedrock_runtime
            or settings.anthropic_bedrock_base_url
            or f"https://bedrock-runtime.{self._region}.amazonaws.com"
        )
        self._url = f"{url.rstrip('/')}/model/{quote(model, safe='')}/invoke"
        self._client = client_for(url)
        self._session = botocore.session.get_session()

    def _request(self, texts: list[str], role: Role) -> list[list[float]]:
        model = self._service.model
        # The models that have one size refuse the field that asks for one.
        if not self._is_cohere:
            size = self._size("dimensions") if "titan-embed-text-v2" in model else {}
            return [self._invoke({"inputText": texts[0], **size})["embedding"]]
        options = {"truncate": "END"} if "-v3" in model else self._size("output_dimension")
        body = {"texts": texts, "input_type": f"search_{role}", "embedding_types": ["float"]}
        return list(self._invoke(body | options)["embeddings"]["float"])

    def _size(self, field: str) -> dict[str, Any]:
        return {field: self._dimensions} if self._dimensions else {}

    def _invoke(self, body: dict[str, Any]) -> Any:
        content = json.dumps(body).encode()
        headers = {"Content-Type": "application/json", "Accept": "application/json"}
        request = AWSRequest("POST", self._url, headers, content)
        credentials = self._session.get_credentials().get_frozen_credentials()
        SigV4Auth(credentials, "bedrock", self._region).add_auth(request)
        response = self._client.post(self._url, content=content, headers=dict(request.headers))
        if not response.is_success:
            raise self._service.rejected(response.status_code, response.text)
        return response.json()

    @contextmanager
    def _call(self, timeout_seconds: float) -> Generator[Deadline]:
        try:
            # The session finds them once, here, before several threads ask it.
            if self._session.get_credentials() is None:
                raise NoCredentialsError
            with self._service.call(timeout_seconds) as deadline:
                yield deadline
        except (BotoCoreError, ClientError) as error:
            raise self._service.without_credentials(error) from None
