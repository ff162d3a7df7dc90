-- Notes that the failures of these rows have been dealt with. The arrays run parallel.
create or replace function mend._know_rows(
    queue bigint, keys text[], orgs text[], marks timestamptz[], are_stuck boolean[] default null
)
returns void
language plpgsql as $$
begin
    insert into mend._known_row as k (queue_id, key, org, mark, is_stuck)
    select queue, mend._indexable(u.key) collate "C", coalesce(u.org, ''), max(u.mark), bool_or(u.is_stuck is true)
    from unnest(keys, orgs, marks, are_stuck) u (key, org, mark, is_stuck)
    group by 2, 3
    on conflict (queue_id, key, org) do update set mark = excluded.mark, is_gone = false, is_stuck = excluded.is_stuck
    where k.is_gone or (k.mark, k.is_stuck) is distinct from (excluded.mark, excluded.is_stuck);
end;
$$;
