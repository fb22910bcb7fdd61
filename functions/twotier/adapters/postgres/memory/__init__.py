"""Facts and memories, and the messages that wait to be extracted."""
