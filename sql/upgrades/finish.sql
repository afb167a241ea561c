-- What access/lock_down.sql does, for the objects that this update has created. The others keep their
-- grants. Roles get theirs from audit_internal.on_grant, once this script has ended.

SELECT audit_internal.make_private(kind, identity, privileges) FROM audit_internal.own_objects
WHERE objid <> ALL (current_setting('tupletrail.members_before_update')::oid[]);

SELECT audit_internal.grant_use(kind, identity, 'PUBLIC') FROM audit_internal.own_objects
WHERE objid <> ALL (current_setting('tupletrail.members_before_update')::oid[]) AND 'nothing' = ANY (levels);

