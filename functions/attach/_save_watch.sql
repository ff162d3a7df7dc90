-- The half of watch that needs the owner's rights. It takes the expressions on trust, since they will run only
-- under a role of which the caller is a member.
create or replace function mend._save_watch(queue text, relation regclass, w mend._watch, run_as text, reason text)
returns void
language plpgsql
security definer set search_path = pg_catalog, pg_temp
set enable_seqscan = off set enable_bitmapscan = off set jit = off
as $$
declare
    q constant mend._queue := mend._own_queue(queue, null, null);
    s constant mend._source := mend._point_at(null, relation);
    former constant mend._watch := (select x from mend._watch x where x.queue_id = q.queue_id);
    rival text;
begin
    perform mend._require(
        q.org is null or w.org_from is null, 'org_from', w.org_from, 'left out, since the queue has an org');
    if not has_any_column_privilege(mend._caller(), relation, 'select') then
        raise exception 'permission denied for %: it takes SELECT', relation
            using errcode = '42501', hint = 'Ask its owner for that, or have them register it.';
    end if;
    -- Handing the expressions to another role would change what they can do.
    perform mend._run_as(q, null) where former.queue_id is not null and to_regrole(quote_ident(q.run_as)) is not null;

    if exists (select from mend._task t where t.queue_id = q.queue_id and t.closed_at is null) and (
        (former.org_from is null) <> (w.org_from is null) and former.queue_id is not null
        -- Following a column that was renamed is fine.
        or mend._key_columns(relation, former.key_from) <> coalesce(mend._key_columns(relation, w.key_from), '{}')
    ) then
        perform mend._wrong_state(
            format('queue %L has open tasks, which belong to rows by %s', queue, former.key_from),
            'Let them close or resolve them first, or use another queue.');
    end if;

    select case when mend._reaches(mend._scopes('viewer'), o.org, o.site) then format('queue %L', o.name)
        else 'another queue' end
    into rival
    from mend._source x
    cross join lateral (select * from mend._watch z where z.queue_id = x.queue_id offset 0) y
    cross join lateral (select * from mend._queue z where z.queue_id = x.queue_id offset 0) o
    where x.queue_id <> q.queue_id and (x.schema_name, x.table_name) = (s.schema_name, s.table_name)
        and y.failed_when = w.failed_when and y.retry and w.retry and (y.only_when <> w.only_when) is not true;
    if found then
        perform mend._wrong_state(
            format('%s already retries these rows of %s', rival, relation),
            'Give each queue an only_when of its own, or call mend.detach on that one.');
    end if;

    perform mend._open_door(q, 'table', s, run_as);
    w.queue_id := q.queue_id;
    delete from mend._watch x where x.queue_id = q.queue_id;
    insert into mend._watch select (w).*;
    perform mend._log('watch', q, reason, to_jsonb(w) - '{queue_id,given}'::text[]
        || jsonb_build_object('schema_name', s.schema_name, 'table_name', s.table_name, 'run_as', run_as));
end;
$$;
