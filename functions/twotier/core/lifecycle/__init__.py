"""What happens to stored data later: edits, deletes, retention, the archive, export and reindex."""
