create or replace function mend._outcome(id bigint) returns mend.outcome
language plpgsql stable as $$
begin
    return (
        select row(
            t.task_id, t.state, t.class, t.attempt, case when t.state = 'waiting' then mend._due_at(t) end,
            mend._level(t.state, t.verdict, t.class, t.failures, i.level)
        )::mend.outcome
        from mend._task t
        left join mend._incident i on i.incident_id = t.incident_id
        where t.task_id = id
    );
end;
$$;
