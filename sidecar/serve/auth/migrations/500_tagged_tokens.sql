-- A token that is limited by tags has {"tags": ["name=value"], "tables": [...] or null} here.
--
-- 0.1.0 knows no tags, and must not take it for an unlimited one. So its `tables` is empty, and its
-- secret_hash or signing_key has a prefix. The column counts only while `tables` is empty,
-- since 0.1.0 leaves it as it is when it issues the name again.
ALTER TABLE trail_api.tokens ADD tag_limits jsonb;
