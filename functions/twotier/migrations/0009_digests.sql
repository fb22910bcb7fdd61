-- What a session was about, as the worker wrote it down.
ALTER TABLE twotier.sessions ADD title text, ADD digest text;
