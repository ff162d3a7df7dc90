-- Settles failed attempts. An item whose worker vanished may well have been paid for, so it keeps its reservation.
create or replace function mend._charge_failures(reports mend._report[]) returns void
language plpgsql as $$
begin
    perform mend._charge(
        array_agg(e.task_id),
        array_agg(case when e.origin in ('lease', 'deadline', 'operator') then e.cost else coalesce(e.cost, 0) end),
        is_success => false)
    from unnest(reports) e;

    update mend._run r
    set active_at = mend.now()
    where r.run_id = any (array(
        select t.run_id
        from unnest(reports) e
        join mend._task t on t.task_id = any (array[e.task_id])
        where e.origin is null));
end;
$$;
