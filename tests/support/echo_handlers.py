"""Lambda handlers that misbehave on request, for testing the local runtime itself."""

import json
import os
import time
from pathlib import Path


def create_api(services):
    def handler(event, context):
        match event["rawPath"]:
            case "/die":
                os._exit(1)
            case "/raise":
                raise ValueError(event["rawQueryString"])
            case "/hang":
                time.sleep(60)
            case "/huge":
                return {"statusCode": 200, "body": "x" * 7_000_000}
            case "/mirror":
                return {"statusCode": 201, "body": event["body"], "isBase64Encoded": True}
            case "/meet":
                _meet(Path(event["body"]), int(event["rawQueryString"]))
        seen = {"event": event, "pid": os.getpid(), "environment": dict(os.environ)}
        seen["remaining_ms"] = context.get_remaining_time_in_millis()
        return {"statusCode": 200, "body": json.dumps(seen)}

    return handler


def _meet(folder, count):
    """Returns only once `count` processes are here at the same time."""
    (folder / str(os.getpid())).touch()
    while len(list(folder.iterdir())) < count:
        time.sleep(0.02)


def create_worker(services):
    """Each record's body is a path. It saves the record there, and acts on the file's name."""

    def handler(event, context):
        for record in event["Records"]:
            path = Path(record["body"])
            if path.name == "crash" and record["attributes"]["ApproximateReceiveCount"] == "1":
                os._exit(1)
            path.write_text(json.dumps(record))
        failed = [r["messageId"] for r in event["Records"] if Path(r["body"]).name == "fail"]
        return {"batchItemFailures": [{"itemIdentifier": id} for id in failed]}

    return handler
