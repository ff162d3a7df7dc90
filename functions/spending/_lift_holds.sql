create or replace function mend._lift_holds(queue bigint, for_org text, for_site text) returns void
language sql as $$
    update mend._run as r
    set holds_until = null, waits_until = null
    where r.run_id in (
        select s.run_id from mend._run as s
        where s.queue_id = queue and (s.holds_until > mend.now() or s.waits_until > mend.now())
            and mend._covers(array[mend._scope(for_org, for_site)], s.org, s.site)
        for no key update skip locked
    );
$$;
