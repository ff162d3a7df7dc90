-- Notes that the failures of these rows have been dealt with. The arrays run parallel.
create or replace function mend._know_rows(queue bigint, keys text[], orgs text[], marks timestamptz[]) returns void
language plpgsql as $$
begin
    insert into mend._known_row as k (queue_id, key, org, mark)
    select queue, mend._indexable(u.key) collate "C", coalesce(u.org, ''), max(u.mark)
    from unnest(keys, orgs, marks) u (key, org, mark)
    group by 2, 3
    on conflict (queue_id, key, org) do update set mark = excluded.mark, is_gone = false
    where k.is_gone or k.mark is distinct from excluded.mark;
end;
$$;
