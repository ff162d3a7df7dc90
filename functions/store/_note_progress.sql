-- A leased task has got further: its lease, attempts and max_age start afresh, and whatever held it is over.
create or replace function mend._note_progress(id bigint) returns void
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
begin
    update mend._task s
    set run_at = moment + s.lease, attempt = 0, free_failures = 0, failing_since = null, stale_at = null, verdict = null
    where s.task_id = id;
end;
$$;
