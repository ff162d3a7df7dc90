-- When the longest due task of a queue came due, looking no further back than `since`. With none, `moment`.
create or replace function mend._first_due(queue bigint, since timestamptz, moment timestamptz) returns timestamptz
language plpgsql stable as $$
begin
    return coalesce((
        select t.run_at from mend._task t
        where t.queue_id = queue and t.closed_at is null and t.run_at between since and moment
        order by t.run_at
        limit 1
    ), moment);
end;
$$;
