"""A write that `requires` a message is stored only beside it."""


def test_nothing_is_added_to_a_message_that_is_gone(ada):
    def record(*texts):
        messages = [{"id": text, "role": "user", "content": text} for text in texts]
        body = {"messages": messages, "requires": "question"}
        return ada.call("POST", "/v1/sessions/s/messages", body).status

    assert record("early") == 409
    assert ada.me()["sessions"] == 0
    assert [record("question"), record("reply")] == [200, 200]
    ada.delete("/v1/sessions/s/messages/question")
    assert [record("late"), record("question", "resent")] == [409, 409]
    assert ada.me()["messages"] == 1
