-- As mend._hold_lease, for `begin_step`. Its mend._gate gives no probes to start.
create or replace function mend._start_probes(id bigint, ids bigint[]) returns bigint[]
language sql immutable as $$
    select case when id is null then ids end;
$$;
