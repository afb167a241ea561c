-- Nobody may use what has no grant. In an update, upgrades/finish.sql takes this file's place.

SELECT audit_internal.make_private(kind, identity, privileges) FROM audit_internal.own_objects;
SELECT audit_internal.grant_level('nothing', 'PUBLIC');
