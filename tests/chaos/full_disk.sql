-- While chaos_disk has a row, every table refuses to grow, with PostgreSQL's own error for a full disk.
CREATE TABLE chaos_disk (is_full boolean);
-- A sequence, because the refused transaction is rolled back.
CREATE SEQUENCE chaos_refusals;

CREATE FUNCTION chaos_refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM chaos_disk) THEN
        PERFORM nextval('chaos_refusals');
        RAISE disk_full USING MESSAGE = 'could not extend file: No space left on device';
    END IF;
    RETURN NEW;
END $$;

DO $$
DECLARE name text;
BEGIN
    FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename <> 'chaos_disk' LOOP
        EXECUTE format(
            'CREATE TRIGGER chaos_refuse BEFORE INSERT OR UPDATE ON %I FOR EACH ROW EXECUTE FUNCTION chaos_refuse()',
            name
        );
    END LOOP;
END $$;
