-- The one path of every failure: judge, record, count, and hand on what is not retried.
-- The caller has locked the tasks, which are all in `q` and each named once.
create or replace function mend._fail(q mend._queue, reports mend._report[]) returns mend.outcome[]
language plpgsql as $$
declare
    judged record;
    r mend._ruling;
    rulings mend._ruling[] := array[]::mend._ruling[];
    calls mend._call[];
    held bigint[];
    given_up bigint[];
    has_costs boolean := q.door = 'sweep';
    all_are_retried boolean := true;
    outcomes mend.outcome[];
begin
    for judged in
        select mend._judge(q, t, e) as ruling, t.state, t.probing, e.origin, e.cost
        from unnest(reports) e
        join mend._task t on t.task_id = any (array[e.task_id])
    loop
        r := judged.ruling;
        rulings := rulings || r;
        has_costs := has_costs or judged.cost is not null;

        if r.verdict is not null then
            all_are_retried := false;
            if r.verdict = 'held' then
                held := held || r.task_id;
            elsif r.state = 'dead' and judged.state <> 'dead' then
                given_up := given_up || r.task_id;
            end if;
        end if;

        if q.has_breakers and coalesce(judged.origin, '') not in ('deadline', 'operator', 'backfill') then
            -- A probe that never returned says nothing new, so it only frees its slot.
            calls := calls || row(
                r.org, r.site, r.step, r.class, case when judged.origin is distinct from 'lease' then judged.probing end
            )::mend._call;
        end if;
    end loop;

    if has_costs then
        perform mend._charge_failures(reports);
    end if;
    outcomes := mend._record(rulings);
    if calls is not null then
        perform mend._count_calls(q, calls);
    end if;
    if all_are_retried then
        return outcomes;
    end if;

    if held is not null then
        perform mend._seek_help(q, held);
    end if;
    if given_up is not null then
        perform mend._give_up(q, given_up);
    end if;
    return array(select mend._outcome(o.task_id) from unnest(outcomes) o);
end;
$$;
