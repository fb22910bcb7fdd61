"""The worker: it shows new messages to a model, and checks what the model proposes."""
