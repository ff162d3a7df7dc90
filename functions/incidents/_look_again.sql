-- Has the poller look at incidents, now or at a time. It looks at no others.
create or replace function mend._look_again(ids bigint[], at timestamptz default null) returns void
language plpgsql as $$
begin
    insert into mend._incident_alarm (incident_id, look_at)
    select distinct u.id, coalesce(at, (select mend.now())) from unnest(ids) u (id) where u.id <> 0;
end;
$$;
