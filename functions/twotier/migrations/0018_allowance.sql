-- Set while a user's work waits for their next daily allowance. Any job for them is then limited.
ALTER TABLE twotier.users ADD COLUMN paused boolean NOT NULL DEFAULT false;
