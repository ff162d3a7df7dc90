-- What to type next about an incident, of which `t` is one task. The commands hold only numbers, so they are safe to
-- paste into any shell.
create or replace function mend._next_commands(i mend._incident, t mend._task, all_orgs boolean) returns jsonb
language plpgsql stable as $$
declare
    named constant text := concat(i.incident_id, case when all_orgs then ' --all-orgs' end);
    is_open constant boolean := i.closed_at is null;
    is_observed constant boolean := exists (select from mend._watch w where w.queue_id = i.queue_id and not w.retry);
begin
    return (
        select coalesce(
            jsonb_agg(jsonb_build_object('command', 'pg-mend ' || c.command, 'why', c.why) order by c.n), '[]')
        from (values
            (1, is_open and i.acknowledged_at is null, 'ack ' || named, 'say that you are on it'),
            (2, t.task_id is not null, 'explain ' || t.task_id, 'see what was tried for one task'),
            (3, is_open and not is_observed and t.verdict is distinct from 'in_doubt',
                format('redrive -i %s --canary 1', named), 'once it is fixed'),
            (4, is_open, 'resolve -i ' || named, case
                when exists (select from mend._doubts_in(i.incident_id))
                    then 'once you have checked each step, and undone it if need be'
                when is_observed then 'once your job system has rerun them' else 'close them without running' end)
        ) c (n, applies, command, why)
        where c.applies
    );
end;
$$;
