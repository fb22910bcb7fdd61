"""A Claude that calls tools."""

from tests.support.providers import FakeAnthropic


class FakeToolUser(FakeAnthropic):
    """Each step is given the last tool result, and returns the next (tool, input) to call."""

    def __init__(self, *steps):
        super().__init__()
        self.steps = list(steps)
        self.results = []

    def check(self, request):
        request = type(request)(request.path.partition("?")[0], request.headers, request.body)
        return super().check(request)

    def answer(self, request, exchange, kind, streams, outcome):
        last = request.body["messages"][-1]["content"]
        if not isinstance(last, str):
            self.results += [block for block in last if block["type"] == "tool_result"]
        block, reason = {"type": "text", "text": "Done."}, "end_turn"
        if self.steps:
            name, given = self.steps.pop(0)(self.results[-1] if self.results else None)
            call_id = f"toolu_{len(self.requests)}"
            block = {"type": "tool_use", "id": call_id, "name": name, "input": given}
            reason = "tool_use"
        message = {"id": "msg_01", "type": "message", "role": "assistant", "content": [block]}
        usage = {"input_tokens": 1, "output_tokens": 1}
        ending = {"model": request.body["model"], "stop_reason": reason, "usage": usage}
        exchange.send_json(200, message | ending)
