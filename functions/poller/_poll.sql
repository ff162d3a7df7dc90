-- The work of one poll, until `ends_at`.
create or replace function mend._poll(most integer, ends_at timestamptz) returns table (action text, tasks bigint)
language plpgsql as $$
declare
    began_at constant timestamptz := clock_timestamp();
    -- What a table surely does in that time. A chore starts with a tenth of it.
    batch constant integer := least(10000, greatest(100, ceil(2000 * extract(epoch from ends_at - began_at))))::integer;
    looks mend._part[];
    put_backs mend._part[];
    chores record;
    serving record;
begin
    -- current_user differs inside SET ROLE or a definer function, whose rights no table's triggers may have.
    -- Every table is taken first, because a foreign server is read at one snapshot throughout.
    select
        array_agg(row('watch', c.queue, batch, 0)::mend._part order by c.was_skipped, (t.look).looked_at nulls first),
        array_agg(row('serve', c.queue, batch, 0)::mend._part order by c.was_skipped, c.ordinality)
    into looks, put_backs
    from mend._check_in('poll') with ordinality c
    cross join lateral mend._turn_at(case when current_user = session_user then c.queue end) t
    where t.queue is not null;

    -- Rows are written last, so that the application waits for them no longer than it must.
    chores := mend._take_turns(
        array(select row(c, null, batch / 10, 0)::mend._part from unnest(mend._chores()) c) || looks,
        most, case when put_backs is null then ends_at else began_at + (ends_at - began_at) / 2 end);
    return query select * from unnest(chores.deeds);

    if put_backs is not null and not chores.was_cut_off then
        serving := mend._take_turns(put_backs, most, ends_at);
        return query select * from unnest(serving.deeds);
        return query select 'unfinished', cardinality(serving.unfinished)::bigint;

        if chores.unfinished <> '{}' and clock_timestamp() < ends_at
            and not exists (select from unnest(serving.deeds) d where d.action = 'requeued' and d.tasks > 0)
        then
            chores := mend._take_turns(chores.unfinished, most, ends_at);
            return query select * from unnest(chores.deeds);
        end if;
    end if;

    return query
    select 'unfinished', cardinality(chores.unfinished)::bigint
    union all
    select format('no_poller: %s', u.login), sum(u.tasks)::bigint from mend._unserved() u group by u.login;
end;
$$;
