-- What a user builds on a filled pg_mend and expects to find after an upgrade. Uses only the calls of 0.1.0.

create schema ours;
grant usage on schema ours to acme_viewer;

do $$
declare
    name text;
begin
    for name in select viewname from pg_views where schemaname = 'mend' and viewname !~ '^_' loop
        execute format('create view ours.%1$I as select * from mend.%1$I', name);
    end loop;
end;
$$;

-- A function that one of these depends on cannot be dropped, and so cannot be given another argument.
create view ours.summary as select * from mend.summary();
create view ours.trend as select * from mend.failure_counts();
create view ours.policy as select * from mend.get_policy('hooks');
create view ours.stories as select e.at, e.event from mend.explain(1) as e where e.event = 'created';
create view ours.causes as
select mend.classify(message) as error_class, mend.fingerprint(message) as cause from mend.failures;
create table ours.outcomes as select o as outcome from mend.report_failure('hooks', 'kept', 'HTTP 500') as o;

create table ours.invoices as select unnest(array['acme', 'globex']) as org;
alter table ours.invoices enable row level security;
create policy own_org on ours.invoices using (mend.has_org_access(org) or mend.has_queue_access('invoices'));
grant select on ours.invoices to acme_viewer;

create policy no_syncs on mend._task as restrictive for select to acme_viewer using (key is distinct from 'nightly');
alter table mend._task set (autovacuum_vacuum_threshold = 20000);

grant usage on schema mend to reporter;
grant select on mend.dead_letters to reporter;
grant execute on function mend.version, mend.summary, mend.poll to reporter;
