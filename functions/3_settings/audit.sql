-- The audit log, which records each change of configuration and each operator's action. A function that makes such a
-- change calls mend._log in the same transaction, so the entry commits or rolls back with the change. The view
-- mend.audit reads the log. sql/row_policies.sql says who sees which entries, and creates the trigger that keeps the
-- log append-only.

create or replace view mend.audit with (security_invoker = true) as
select
    a.audit_id,
    a.acted_at,
    a.actor,
    a.login,
    a.action,
    a.queue,
    a.org,
    a.site,
    a.task_ids,
    nullif(a.incident_id, 0) as incident_id,
    a.reason,
    a.detail
from mend._audit as a;

comment on view mend.audit is
'Every change of configuration and every operator action. Append-only. Changes of access show to admins '
'alone.';
comment on column mend.audit.audit_id is 'The order of entries.';
comment on column mend.audit.acted_at is 'When.';
comment on column mend.audit.actor is 'Who: the database role, or the gateway''s user.';
comment on column mend.audit.login is 'The login of the connection.';
comment on column mend.audit.action is 'The function called.';
comment on column mend.audit.queue is 'The name of the queue.';
comment on column mend.audit.org is 'The organization, if any.';
comment on column mend.audit.site is 'The site, if any.';
comment on column mend.audit.task_ids is 'The tasks acted on.';
comment on column mend.audit.incident_id is 'The incident acted on, or the one that the tasks were in.';
comment on column mend.audit.reason is 'Why: the `reason` or `note` given.';
comment on column mend.audit.detail is 'The other arguments.';

-- Appends an entry for the public function `action`. The reason is a person's free text, so its secrets are masked.
create or replace function mend._log(
    action text,
    queue text,
    scope mend._scope,
    reason text,
    detail jsonb default null,
    task_ids bigint[] default null,
    incident_id bigint default null
) returns void
language sql as $$
    insert into mend._audit (acted_at, actor, login, action, queue, org, site, task_ids, incident_id, reason, detail)
    values (
        mend.now(), mend._actor(), session_user, action, queue, scope.org, scope.site, task_ids, incident_id,
        mend._clean(reason, 8192), jsonb_strip_nulls(detail)
    );
$$;

-- Who is acting. That is the end user under a trusted gateway, and otherwise the caller's database role.
create or replace function mend._actor() returns text
language sql stable as $$
    select coalesce(mend._subject(), mend._caller());
$$;

create or replace function mend._refuse_audit_change() returns trigger
language plpgsql as $$
begin
    raise exception 'the audit log is append-only'
        using errcode = '42501', hint = 'To trim it, its owner must first disable the trigger append_only.';
end;
$$;
