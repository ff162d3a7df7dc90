-- Keeps what a poll found wrong with a table, or that it found nothing, for health and explain to tell.
create or replace function mend._note_problem(queue text, found_problem text, can_go_on boolean) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
declare
    q constant mend._queue := mend._table_queue(queue, mend._scopes('worker'));
begin
    update mend._look l set problem = mend._clean(found_problem, 1000), is_usable = can_go_on
    where l.queue_id = q.queue_id;
end;
$$;
