-- Records how far a look got.
--
-- A row can commit long after the time that it gives for its failure. So the time from which looks read moves up
-- only to five minutes before an earlier look, and only once every transaction that was writing then has ended.
create or replace function mend._note_look(l mend._look, listing mend._listing) returns void
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    failed constant bigint := coalesce(cardinality(listing.keys), 0)::bigint;
begin
    if listing.horizon >= l.next_after then
        l.read_from := l.next_read_from;
    end if;
    -- After a restore, the ids are those of another server.
    if (listing.horizon < l.next_after and l.next_after <= pg_current_xact_id()) is not true then
        l.next_read_from := moment - interval '5 minutes';
        l.next_after := pg_current_xact_id();
    end if;

    update mend._look x
    set definition = listing.definition, wants_backfill = false, looked_at = moment, looked_in = pg_current_xact_id(),
        read_whole_at = case when listing.is_whole then moment else x.read_whole_at end,
        -- Only a whole look finds a row that gives no time.
        read_from = case when array_position(listing.marks, null) is null then l.read_from end,
        next_read_from = l.next_read_from, next_after = l.next_after,
        failed_rows = case when listing.is_whole then failed else greatest(x.failed_rows, failed) end,
        keyless_rows = greatest(listing.keyless_rows, case when not listing.is_whole then x.keyless_rows end),
        rows_read = greatest(listing.rows_read, failed), advice = listing.advice
    where x.queue_id = l.queue_id;
end;
$$;
