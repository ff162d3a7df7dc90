-- Every grantee can execute the internal definer functions, so each must check access itself.
begin;
select no_plan();
\ir tenants.psql
\ir acme_at_work.psql

select test.bystander(), test.login('acme_viewer', 'viewer', 'acme');
select test.login('south_admin', 'admin', 'acme', 'south');

-- Queues that globex shares with acme, where it has a run and a poller of its own to pass acme's ids to.
create table shared (id text, status text, org text, site text);
select test.open('shared');
select mend.attach(
    'shared jobs', 'shared', org_column => 'org', site_column => 'site', run_as => 'globex_admin'
);
select mend.create_sweep('shared sweep', 'shared', org_column => 'org');
insert into shared
select 'secret shared ' || n, 'failed', 'acme', 'north' from generate_series(1, 2) as n;
select test.items(run => mend.start_run('shared sweep', org => 'acme', site => 'north'));
select test.fail('secret shared 1');
select test.advance('13 hours');
select mend.start_run('shared sweep', org => 'globex');

create table calls (name text, arguments text);
insert into calls values
('_begin_hand_out', ':run, 1'),
('_begin_hand_out', ':own, 1'),
('_capture', ''),
('_try_rules', $$'boom', null, null, null, null, null, null$$),
('_check_in', $$'poll'$$),
('_run_maintenance_job', $$'orphans_deleted', null$$),
('_run_maintenance_job', $$'expired', null$$),
('_run_maintenance_job', $$'deadline_warned', null$$),
('_run_maintenance_job', $$'redriven', null$$),
('_run_maintenance_job', $$'incidents_tended', null$$),
('_run_maintenance_job', $$'doubts_told', null$$),
('_run_maintenance_job', $$'runs_abandoned', null$$),
('_run_maintenance_job', $$'pruned', null$$),
('_run_maintenance_job', $$'auto_redriven', null$$),
('_run_maintenance_job', $$'stalls_noticed', null$$),
('_compare', $$'jobs', ':listing', true$$),
('_compare', $$'shared jobs', ':listing', true$$),
('_absent_rows', $$'jobs', 9$$),
('_absent_rows', $$'shared jobs', 9$$),
('_note_absent_rows', $$'jobs', 'done', '{k}', '{acme}'$$),
('_note_absent_rows', $$'shared jobs', 'done', '{secret shared 1}', '{acme}'$$),
('_start_trial', $$'jobs', ':acmes', null, null$$),
('_start_trial', $$'shared jobs', ':acmes', null, jsonb_object(':acmes', ':acmes')$$),
('_trial_rows', $$'jobs'$$),
('_trial_rows', $$'shared jobs'$$),
('_fail_untaken', $$'jobs', ':acmes', null, null$$),
('_fail_untaken', $$'shared jobs', ':acmes', null, null$$),
('_save_trial', $$'jobs', true$$),
('_save_trial', $$'shared jobs', false$$),
('_save_table_successes', $$'jobs', null, null, null, null, null$$),
('_save_table_successes', $$'shared jobs',
    array[('acme', 'north', null, null, null, null, null, null, null)::mend._call],
    '{k}', null, '{}', 1$$),
('_save_inspection', $$'jobs', 'forged', ''$$),
('_due_items', ':run, 9, false'),
('_due_items', ':own, null, false'),
('_due_rows', $$'jobs', 9, false$$),
('_due_rows', $$'shared jobs', null, false$$),
('_due_rows', $$'shared jobs', null, true$$),
('_ended_items', ':run'),
('_ended_items', ':own'),
('_finish_run', ':run, true'),
('_finish_run', ':own, true'),
('_forget_table', $$'jobs', null$$),
('_forget_table', $$'shared jobs', null$$),
('_hand_out', $$:run, array[('k', null, null, null)::mend._item], 1, true, false$$),
('_hand_out', $$:own, array[('secret shared 1', 'changed', null, null)::mend._item], 0, true, false$$),
('_remembered_rows', ':run'),
('_remembered_rows', ':own'),
('_forget_swept_rows', $$:run, '{k}', '{k}'$$),
('_forget_swept_rows', $$:own, '{k}', '{k}'$$),
('_idle_items', ':run'),
('_idle_items', ':own'),
('_is_behind', $$'jobs', 1$$),
('_is_still_leased', ':live, :token'),
('_overdue_work', 'mend.now(), false'),
('_next_cooled_rows', ':run, 9'),
('_note_cron', $$'schedule_cron', null$$),
('_note_problem', $$'jobs', 'forged', false$$),
('_divide_read', $$'jobs'$$),
('_interrupt_search', $$:run, true, null$$),
('_list_cooled_rows', $$:run, array[('k', null, null, null)::mend._item], 0, true$$),
('_note_skipped', $$:run, array[('k', null, null, null)::mend._item], 0$$),
('_note_poll', $$null, 'forged'$$),
('_remembered_phases', ''),
('_note_versions', $$:run, ':acmes', array_fill('v'::text, '{99}')$$),
('_note_versions', $$:own, ':acmes', array_fill('v'::text, '{99}')$$),
('_require_handlers', $$'orders'$$),
('_mark_for_review', $$'jobs', ':listing'$$),
('_rows_to_review', $$'jobs', 9$$),
('_mark_for_review', $$'shared jobs', ':listing'$$),
('_rows_to_review', $$'shared jobs', 9$$),
('_save_queue', $$'orders', null, null, 'me', null, null, null, null, null, null, null$$),
('_save_queue', $$'new', 'acme', 'north', null, null, null, null, null, null, null, null$$),
('_save_source', $$'jobs', 'table', ':source', current_user::text, null$$),
('_save_steps', $$'orders', '{s}', '{jsonb_typeof}', current_user::text, null$$),
('_save_watch', $$'jobs', 'jobs', null, current_user::text, null$$),
('_scopes', $$'viewer'$$),
('_lease_or_close_items', $$:run, ':acmes', '{}'$$),
('_lease_or_close_items', $$:own, ':acmes', '{}'$$),
('_lease_or_close_items', $$:own, '{}', ':acmes'$$),
('_apply_finding', $$'jobs', 'gone_as_done', ':acmes', null, null$$),
('_apply_finding', $$'shared jobs', 'requeued', ':acmes', null, null$$),
('_apply_finding', $$'shared jobs', 'done', ':acmes', null, null$$),
('_apply_finding', $$'shared jobs', 'gone_as_done', ':acmes', null, null$$),
('_apply_finding', $$'shared jobs', 'refused', ':acmes', null, null$$),
('_ingest_read_rows', $$'jobs', 'failed', '{1,2,3}', null, null$$),
('_ingest_read_rows', $$'shared jobs', 'gone', array(select generate_series(1, 99)::bigint), null, null$$),
('_save_checked_versions', $$:run, ':acmes', '{}'$$),
('_save_checked_versions', $$:own, ':acmes', '{}'$$),
('_source_of', $$'jobs', null, null$$),
('_source_of', $$'new', 'acme', 'north'$$),
('_init_read_state', $$'jobs', true$$),
('_ingest_captured', $$'jobs', 9$$),
('_ingest_captured', $$'shared jobs', 9$$),
('_needless_alerts', $$':acmes'$$),
('_share_pages', $$':acmes'$$),
('_review_undelivered_pages', ''),
('_link_or', $$'', 'pg-mend status'$$),
('_lock_read_state', $$'jobs'$$),
('_unread_rows', $$'jobs', 0, 9$$),
('_unread_rows', $$'shared jobs', 0, 9$$),
('_unserved', ''),
('_visible_queues', $$'orders'$$);

select set_eq(
    'select distinct name from calls', 'select name from test.routines where is_definer and not is_public',
    'every internal definer function has a call here'
);

create table more_ids as
select
    test.run() as own,
    jsonb_populate_record(
        null::mend._listing,
        '{"keys": ["k"], "orgs": ["acme"], "sites": ["north"], "is_whole": true, "has_local_times": false}'
    )::text as listing,
    array(select task_id from mend.tasks)::text as acmes,
    (select s::text from mend._source as s where table_name = 'jobs') as source;

create table tried as
select login, c.name, c.arguments, t.*
from unnest('{bystander,acme_viewer,south_admin,globex_admin}'::text[]) as login
cross join calls as c
cross join more_ids
cross join lateral test.try(
    login,
    test.fill(test.fill(format('select * from mend.%I(%s)', c.name, c.arguments)), to_jsonb(more_ids)),
    probe => 'test.acme()'
) as t;

select is_empty(
    $$select login, name, arguments, code, answer from tried
    where code not in ('ok', '42501', 'MN002') and name <> '_capture'$$,
    'each call is well formed: it runs, or is refused'
);
select is_empty(
    $$select login, name, arguments from tried where code = 'ok' and probed <> (select test.acme())$$,
    'none lets a viewer or an outsider change anything of acme''s'
);
select is_empty(
    $$select login, name, answer from tried where login <> 'acme_viewer' and answer like '%secret%'$$,
    'or an outsider read it'
);
select set_eq(
    $$select name from tried where login = 'bystander' and code = 'ok'$$, '{_scopes}'::text[],
    'a login with no access can only learn that it has none'
);
select set_eq(
    $$select name from tried where login = 'acme_viewer' and code = 'ok'$$,
    '{_link_or,_overdue_work,_scopes,_try_rules,_unserved,_visible_queues}'::text[],
    'a viewer gets only those that read'
);
select is(
    test.answer('globex_admin', 'select * from mend._unserved()'), null,
    'acme''s due work is not counted for globex'
);
select is(
    test.code('acme_admin', test.fill($$select mend._close('{:live}', 'succeeded')$$)), '42501',
    'an internal function that is no definer cannot write, even for an admin'
);

create table decoy (like shared);
alter table decoy owner to globex_admin;
select test.act('globex_admin', format(
    'create trigger forged after insert on decoy for each row execute function mend._capture(%L);
    insert into decoy values (''forged'', ''failed'', ''acme'', ''north'')',
    (select queue_id from mend._queue where name = 'shared jobs')
));
select is(test.id('forged'), null, 'the capture trigger, put on another table, reports nothing');

select * from finish();
rollback;
