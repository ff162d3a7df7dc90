-- The one path of every failure: judge, record, count, and hand on what is not retried.
-- The caller has locked the tasks, which are all in `q` and each named once.
create or replace function mend._fail(q mend._queue, reports mend._report[], shared_after text[] default null)
returns mend.outcome[]
language plpgsql as $$
declare
    task record;
    r mend._ruling;
    rulings mend._ruling[];
    calls mend._call[];
    held bigint[];
    alone bigint[];
    given_up bigint[];
    has_costs boolean := false;
    all_are_retried boolean := true;
    outcomes mend.outcome[];
begin
    for task in
        select
            mend._judge(q, t, e, shared_after) as ruling, t.task_id, t.org, t.site, t.state, t.probing, t.class,
            e.origin, e.retry_after, t.run_id is not null or e.cost is not null as has_cost,
            case when t.begun_step is not null and e.origin is null then t end as in_step
        from unnest(reports) e
        join mend._task t on t.task_id = any (array[e.task_id])
    loop
        r := task.ruling;
        rulings := rulings || r;
        has_costs := has_costs or task.has_cost;
        if (task.in_step).token is not null then
            perform mend._step_failed(task.in_step, (task.in_step).token, r.step, r.report, r.class);
        end if;

        if r.verdict is not null then
            all_are_retried := false;
            if r.verdict = 'held' then
                held := held || task.task_id;
            elsif r.state = 'dead' and task.state <> 'dead' then
                given_up := given_up || task.task_id;
            end if;
        elsif r.is_own then
            all_are_retried := false;
            alone := alone || task.task_id;
        end if;

        if q.has_breakers and not mend._is_verdict(task.origin) then
            -- A task's own fault says as little of the dependency as a permanent one.
            -- A probe that never returned says nothing new, so it only frees its slot.
            calls := calls || row(
                task.org, task.site, case when r.step is not null then mend._gated_step(q, r.step) end,
                case when r.is_own then 'permanent' else r.class end,
                case when task.origin is distinct from 'lease' then task.probing end,
                case when r.class = 'rate_limited' then task.retry_after end, task.class = 'unknown'
            )::mend._call;
        end if;
    end loop;

    -- Each was judged alone. If together they show a shared fault, they are judged again.
    if not all_are_retried and shared_after is null then
        shared_after := mend._shared_faults(q, rulings);
        if shared_after is not null then
            return mend._fail(q, reports, shared_after);
        end if;
    end if;

    if has_costs then
        perform mend._charge_failures(reports);
        perform mend._slow_runs(rulings);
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
    if alone is not null then
        perform mend._start_recoveries(q, alone);
    end if;
    if given_up is not null then
        perform mend._give_up(q, given_up);
    end if;
    return array(select mend._outcome(o.task_id) from unnest(outcomes) o);
end;
$$;
