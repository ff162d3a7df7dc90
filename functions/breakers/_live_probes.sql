-- The tasks still out on a probe of this circuit. A slot is taken only while its task is, so none can leak.
-- A row that was put back has no lease, and keeps its slot for `open_for`. `starting` are about to run.
create or replace function mend._live_probes(c mend._circuit, open_for interval, starting bigint[]) returns bigint[]
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
begin
    return array(
        select t.task_id from mend._task t
        where t.task_id = any (c.probe_ids) and (t.task_id = any (starting) or (
            t.probing is not null and t.state = 'running'
            and case when t.token is null then c.probed_at + open_for else t.run_at end > moment))
    );
end;
$$;
