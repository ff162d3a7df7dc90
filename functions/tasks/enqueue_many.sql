create or replace function mend.enqueue_many(
    queue text,
    payloads jsonb[],
    keys text[] default null,
    run_at timestamptz default null,
    deadline interval default null,
    owner text default null,
    org text default null,
    site text default null,
    once_within interval default null
) returns setof bigint
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._queue_for(queue, 'worker', org, site);
    size constant integer := mend._batch_size(mend._count(payloads, 'payloads'), 'the number of payloads');
begin
    perform
        mend._require(
            mend._count(keys, 'keys') = size, 'keys', cardinality(keys) || ' of them', 'as many as the payloads'),
        mend._check_documents(payloads, 'a payload');
    return query select unnest(mend._add_tasks(q, payloads, keys, run_at, deadline, owner, once_within));
end;
$$;

comment on function mend.enqueue_many is
'`enqueue` for up to 10,000 payloads. Returns their ids in the same order. Role: worker.';
