-- Gives the parts of a poll a turn each, round after round, until they are done or it is `ends_at`. However late it is,
-- every chore and the first table get one. Each turn is a subtransaction, so one that fails stops no other.
--
-- A turn reports `more` if it would like another, or `later` if the rest of its work is for another poll.
create or replace function mend._take_turns(
    parts mend._part[], most integer, ends_at timestamptz,
    out deeds mend._deed[], out unfinished mend._part[], out was_cut_off boolean
)
language plpgsql as $$
declare
    part mend._part;
    -- Saving fingerprints is dear and only speeds up reading, so after its first turn it gets what time the rest leave.
    spare mend._part[] := array[]::mend._part[];
    requeued bigint := 0::bigint;
    has_had_a_table boolean := false;
    allowed bigint;
    began_at timestamptz;
    share interval;
    did mend._deed[];
begin
    unfinished := array[]::mend._part[];
    was_cut_off := false;
    while parts || spare <> '{}' loop
        if parts = '{}' then
            parts := spare;
            spare := array[]::mend._part[];
        end if;
        part := parts[1];
        began_at := clock_timestamp();
        share := greatest(ends_at - began_at, '0') / cardinality(parts);
        parts := parts[2:];
        if was_cut_off or began_at >= ends_at and (part.done > 0 or part.queue is not null and has_had_a_table) then
            unfinished := unfinished || part;
            continue;
        end if;
        has_had_a_table := has_had_a_table or part.queue is not null;

        -- All tables together put back no more than `most`.
        allowed := least(part.batch, most - case when part.name = 'serve' then requeued else part.done end);
        begin
            did := case
                when part.queue is null then array(select d::mend._deed from mend._chore(part.name, allowed::integer) d)
                else array(
                    select d::mend._deed
                    from mend._poll_table(part.queue, part.name, allowed::integer, began_at + share) d)
            end;
        exception when others or query_canceled then
            was_cut_off := sqlstate = '57014';
            -- What was done before a statement_timeout is kept. Any other cancel is meant for the whole poll.
            if was_cut_off and (clock_timestamp()
                >= statement_timestamp() + nullif(current_setting('statement_timeout')::interval, '0')) is not true
            then
                raise;
            end if;
            if was_cut_off then
                unfinished := unfinished || part;
            end if;
            -- Rows may have been written by now, so such waits must not add up to deadlock_timeout.
            perform set_config('lock_timeout', '1ms', true) where part.name = 'serve' and sqlstate = '55P03';
            did := array[row(mend._skipped(coalesce(part.queue, part.name), sqlstate, sqlerrm), 0)::mend._deed];
        end;

        deeds := deeds || array(select d from unnest(did) d where d.action not in ('more', 'later'));
        requeued := requeued + (
            select coalesce(sum(d.tasks), 0)::bigint from unnest(did) d
            where d.action not in ('still_failed', 'failures_seen', 'more', 'later'));
        part.done := part.done + allowed;
        continue when case when part.name = 'serve' then requeued else part.done end >= most;

        if exists (select from unnest(did) d where d.action = 'later') then
            unfinished := unfinished || part;
        elsif exists (select from unnest(did) d where d.action = 'more') then
            -- As many as would fill its share of the time at that pace.
            part.batch := least(10000, 4 * allowed, greatest(100, allowed
                * extract(epoch from share) / greatest(extract(epoch from clock_timestamp() - began_at), 0.001))
            )::integer;
            if part.name = 'fingerprinted' then
                spare := spare || part;
            else
                parts := parts || part;
            end if;
        end if;
    end loop;
end;
$$;
