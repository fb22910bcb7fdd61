#!/bin/sh
# Lambda Web Adapter starts this in place of a handler.
cd "$LAMBDA_TASK_ROOT" && exec python3.13 -u -m twotier.handlers.stream
