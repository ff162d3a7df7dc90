create or replace function mend.add_count(run_id bigint, counter text, amount numeric default 1) returns numeric
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    r constant mend._run := mend._run_for(run_id, must_be_running => true);
    name constant text := mend._name(coalesce(counter, ''), 'counter');
    total constant numeric := coalesce((r.counters ->> name)::numeric, 0) + amount;
begin
    perform mend._require(coalesce(abs(amount) <= 1e18, false), 'amount', amount, 'a finite number');
    update mend._run s
    set counters = mend._document(s.counters || jsonb_build_object(name, total), 'counters'), active_at = mend.now()
    where s.run_id = r.run_id;
    return total;
end;
$$;

comment on function mend.add_count is
'Adds to any named counter of a run, and returns its total. Role: worker.';
