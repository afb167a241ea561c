-- mirror.retention has removed audit rows up to this one.
ALTER TABLE trail.mirrors ADD expired_seq bigint;
