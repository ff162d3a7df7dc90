-- Names the steps in doubt of a task, or the one that it stands in for. Null if there is none.
create or replace function mend._doubts_in_words(id bigint) returns text
language plpgsql stable as $$
begin
    return (
        select 'In doubt: ' || string_agg(
            concat('step ', d.step, ' of task ', d.task_id, ' (idempotency key ' || d.idempotency_key || ')'), ', '
            order by d.begun_at, d.step) || '.'
        from (
            select * from mend._doubt s where s.task_id = id
            union all
            select * from mend._doubt s where s.stand_in_id = id
        ) d
    );
end;
$$;
