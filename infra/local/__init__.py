"""The Docker-free local stack. Never part of the Lambda bundle."""
