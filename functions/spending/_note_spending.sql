-- Counts what a run has just spent toward the budgets that span runs.
create or replace function mend._note_spending(r mend._run, spent numeric) returns void
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
begin
    insert into mend._spend as s (run_id, queue_id, org, site, minute, last_at, amount)
    values (r.run_id, r.queue_id, r.org, r.site, date_bin('1 minute', moment, 'epoch'), moment, spent)
    on conflict (queue_id, minute, run_id) do update
    set last_at = excluded.last_at, amount = s.amount + excluded.amount;
end;
$$;
