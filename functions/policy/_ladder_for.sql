-- Who hears of trouble in a queue, org and site, and how soon. Field by field the narrowest setting wins.
create or replace function mend._ladder_for(
    queue bigint, for_org text, for_site text,
    out targets text[], out is_orgs_own boolean, out after interval, out acknowledged_for interval,
    out stalled_after interval
)
language plpgsql stable as $$
declare
    l mend._ladder;
begin
    targets := array['owner'];
    is_orgs_own := false;
    after := '4 hours';
    acknowledged_for := '168 hours';
    stalled_after := '23 hours';
    for l in
        select s.* from unnest(mend._enclosing(for_org, for_site)) o (scope)
        cross join lateral (select * from mend._ladder x where x.queue_id = queue and x.scope = o.scope offset 0) s
        order by s.site nulls first, s.org nulls first
    loop
        targets := coalesce(l.targets, targets);
        is_orgs_own := is_orgs_own or (l.targets is not null and l.scope <> '');
        after := coalesce(l.after, after);
        acknowledged_for := coalesce(l.acknowledged_for, acknowledged_for);
        stalled_after := coalesce(l.stalled_after, stalled_after);
    end loop;
end;
$$;
