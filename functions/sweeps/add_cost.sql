create or replace function mend.add_cost(run_id bigint, cost numeric) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r constant mend._run := mend._run_for(run_id, must_be_running => true);
begin
    perform mend._require(cost is not null, 'cost', cost, 'a number'), mend._amount(cost, 'cost');
    update mend._run s set cost = s.cost + add_cost.cost, active_at = mend.now() where s.run_id = r.run_id;
    perform mend._note_spending(r, cost);
end;
$$;

comment on function mend.add_cost is
'Charges a run and its sweep''s budgets for spending that no `complete`, `fail` or `defer` can report, as when '
'`begin_step` has put the item back. Role: worker.';
