-- As mend._hold_lease, for `begin_step`. A step that has any gate is asked about again at once.
create or replace function mend._gate(
    q mend._queue, for_step text, for_org text, for_site text, probing bigint,
    out slots integer, out circuit_id bigint, out ask_again_at timestamptz
)
language sql as $$
    select
        case when mend._gates(q, for_org, for_site, array[for_step], false) <> '{}' then 0 end, probing, mend.now();
$$;
