-- Some hosts grant every table of `public` to an anonymous role. Row security with no policy shuts out all but the
-- owner, whatever is granted later. This is done once for each table, so an operator's own later grants stand.
DO $$
DECLARE
    target regclass;
    grantee text;
BEGIN
    FOR target IN
        SELECT oid FROM pg_class
        WHERE relname IN ('playkernel_meta', 'playkernel_servers', 'playkernel_profiles', 'playkernel_requests',
            'playkernel_letters', 'playkernel_visits', 'playkernel_entries')
        AND pg_table_is_visible(oid) AND NOT relrowsecurity AND pg_get_userbyid(relowner) = current_user
    LOOP
        EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', target);
        FOR grantee IN
            SELECT DISTINCT CASE acl.grantee WHEN 0 THEN 'PUBLIC' ELSE acl.grantee::regrole::text END
            FROM pg_class, aclexplode(relacl) AS acl WHERE oid = target AND acl.grantee <> relowner
        LOOP
            EXECUTE format('REVOKE ALL ON %s FROM %s CASCADE', target, grantee);
        END LOOP;
    END LOOP;
END
$$
