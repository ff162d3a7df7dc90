-- Schedules `poll`, `work` and `deliver_alerts` with pg_cron, for a database that has no poller outside it. pg_cron
-- runs a job as the role that scheduled it, so `schedule_cron` and `unschedule_cron` run with the caller's rights. The
-- jobs are recognized by their names, which start with `pg_mend `.

create or replace function mend.schedule_cron(schedule text default '* * * * *') returns void
language plpgsql as $$
declare
    cron_version constant text := (select e.extversion from pg_catalog.pg_extension e where e.extname = 'pg_cron');
    is_in_seconds constant boolean := schedule ~* e'^\\s*[0-9]+\\s+seconds?\\s*$';
    -- The job that prunes pg_cron's log. It matches runs by their command as well as by job id, since a job that is
    -- scheduled anew gets another id.
    prune_log constant text := $sql$delete from cron.job_run_details
        where coalesce(end_time, start_time) < now() - interval '7 days' and (
            jobid in (select jobid from cron.job where starts_with(jobname, 'pg_mend ') and username = current_user)
            or username = current_user and command like any (array[
                'select * from mend.poll()', 'call mend.work()', 'select * from mend.deliver_alerts()',
                'delete from cron.job_run_details%pg%_mend %']))$sql$;
    job record;
begin
    perform mend._note_cron('schedule_cron', schedule);
    if cron_version is null then
        perform mend._wrong_state(
            format('pg_cron is not installed in database %I', current_database()),
            'Run CREATE EXTENSION pg_cron here, or cron.schedule_in_database from the database that has it, '
            'or "pg-mend poll --every 30s".');
    elsif not (select r.rolcanlogin from pg_catalog.pg_roles r where r.rolname = current_user) then
        perform mend._wrong_state(
            format('role %I cannot log in, so pg_cron could not run its jobs', current_user),
            'Schedule them as a role with LOGIN.');
    end if;

    -- pg_cron would accept six fields, and misread them.
    perform mend._require(
        coalesce(case
            when is_in_seconds then regexp_match(cron_version, '^([0-9]+)[.]([0-9]+)')::integer[] >= '{1,5}'
            else schedule ~ e'^\\s*(@[a-z]+|\\S+(\\s+\\S+){4})\\s*$'
        end, false),
        'schedule', schedule, 'five cron fields or, from pg_cron 1.5, "N seconds"');

    for job in
        select * from (values
            ('pg_mend poll', schedule, 'select * from mend.poll()'),
            ('pg_mend work', schedule, 'call mend.work()'),
            -- A job of its own, so that it can report a poll that keeps failing.
            ('pg_mend alerts', schedule, 'select * from mend.deliver_alerts()'),
            ('pg_mend log', '17 * * * *', prune_log)
        ) j (name, schedule, command)
        where j.name <> 'pg_mend alerts' or mend.has_org_access(null, role => 'worker')
    loop
        perform cron.schedule(job.name, job.schedule, job.command);
    end loop;
end;
$$;

comment on function mend.schedule_cron is
'Has pg_cron run `poll`, `work` and, for a worker of all orgs, `deliver_alerts` under your login, and keep a week of '
'their run log. Role: worker.';

create or replace function mend.unschedule_cron() returns integer
language plpgsql as $$
begin
    perform mend._note_cron('unschedule_cron', null);
    return mend._unschedule(for_everyone => false);
end;
$$;

comment on function mend.unschedule_cron is
'Removes the jobs that `schedule_cron` made for your login, and returns how many. Role: worker.';

-- Checks that the caller is a worker, and audits the call. `uninstall` reads these entries to learn whose jobs remain.
create or replace function mend._note_cron(action text, schedule text) returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
as $$
declare
    scope constant text := (select min(s) from unnest(mend._require_scopes('worker')) s);
begin
    perform mend._log(
        mend._word(action, 'action', '{schedule_cron,unschedule_cron}'), null,
        mend._scope_for('worker', nullif(split_part(scope, chr(31), 1), ''), nullif(split_part(scope, chr(31), 2), '')),
        null, jsonb_build_object('schedule', left(schedule, 200)));
end;
$$;

-- Removes pg_mend's jobs from pg_cron, and returns how many. Pass `for_everyone` only for a superuser: a role with
-- BYPASSRLS sees other roles' jobs too, but cannot remove them.
create or replace function mend._unschedule(for_everyone boolean) returns integer
language plpgsql as $$
declare
    removed integer := 0;
begin
    if has_schema_privilege(to_regnamespace('cron'), 'usage') then
        select count(cron.unschedule(j.jobid))::integer into removed from cron.job j
        where starts_with(j.jobname, 'pg_mend ') and j.database = current_database()
            and (for_everyone or j.username = current_user);
    end if;
    return removed;
end;
$$;
