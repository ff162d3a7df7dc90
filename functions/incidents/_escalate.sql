-- Takes a locked incident up one level, and alerts that level's target.
create or replace function mend._escalate(i mend._incident) returns void
language plpgsql as $$
declare
    next_target constant text := (mend._ladder_for(i)).targets[i.level];
    f mend._failure;
begin
    select * into f from mend._failure s where s.task_id = i.task_id and s.seq = i.failure_seq;
    update mend._incident s
    set level = i.level + 1, target = next_target, escalated_at = mend.now(),
        acknowledged_at = null, acknowledged_by = null
    where s.incident_id = i.incident_id;

    perform mend._alert(
        'incident', mend._queue_by_id(i.queue_id), i.org, null, i.owner,
        format(case
            when i.level > 1 then 'Incident %s is escalated to %s'
            when i.regression then 'Incident %s is open, for a cause seen before'
            else 'Incident %s is open'
        end, i.incident_id, next_target) || coalesce(' (' || i.step || ')', ''),
        jsonb_build_object(
            'incident_id', i.incident_id, 'level', i.level + 1, 'target', next_target, 'regression', i.regression,
            'message', f.message, 'error_type', f.error_type
        ),
        format('incident %s level %s', i.incident_id, i.level + 1));
end;
$$;
