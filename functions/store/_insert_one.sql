-- mend._insert_tasks for the everyday task, which has no key, deadline or owner and is due now.
create or replace function mend._insert_one(queue bigint, for_org text, for_site text, given jsonb, out id bigint)
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
begin
    insert into mend._task (queue_id, org, site, payload, created_at, run_at)
    values (queue, for_org, for_site, given, moment, moment)
    returning task_id into id;
end;
$$;
