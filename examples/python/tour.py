"""Streams a reply, looks at what was remembered, and forgets it. Needs no model key."""

import os

from twotier import Client

with Client(os.environ["TWOTIER_URL"], os.environ["TWOTIER_API_KEY"]) as memory:
    ada = memory.user("example-tour", timezone="Europe/Lisbon")

    with ada.chat_stream("monday", "Hi, I'm Ada. I'm vegetarian and I live in Lisbon.") as stream:
        for text in stream:
            print(text, end="", flush=True)
    print(f"\n(model: {stream.reply.model})")

    ada.wait_until_processed()
    print(ada.get_facts().facts)
    for hit in ada.recall("Where does she live?", top_k=3).results:
        print(hit.said_at.date(), hit.kind, hit.text)

    print(f"Forgot {ada.forget().messages} messages.")
