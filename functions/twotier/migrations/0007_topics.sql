-- A write reads the topics that it concerns, and an edit a memory's earlier wordings.
CREATE INDEX claims_by_topic ON twotier.claims (user_id, topic);
CREATE INDEX claims_by_wording ON twotier.claims (user_id, wording_of) WHERE wording_of IS NOT NULL;
