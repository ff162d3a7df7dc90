-- A limit counts each running call of a step, and a slot outlasts a lease that is taken from its worker.

create table mend._begun_step (
    task_id bigint not null,
    token bigint not null,
    step text not null,
    error text,
    primary key (task_id, token, step)
);

insert into mend._begun_step (task_id, token, step)
select t.task_id, t.token, coalesce(t.begun_step, t.step) as step
from mend._task as t
where t.closed_at is null and t.token is not null and t.step is not null
union
select t.task_id, t.token, d.step
from mend._doubt as d
inner join mend._task as t on d.task_id = t.task_id and t.token = any(d.tokens);

-- A slot was listed under `send` for the call `send#2`, and is now listed under the call's own name.
update mend._limit_usage as m
set
    steps = array(
        select case when u.step = t.step and t.token is not null then coalesce(t.begun_step, u.step) else u.step end
        from unnest(m.task_ids, m.steps) with ordinality as u (task_id, step, place)
        left join mend._task as t on u.task_id = t.task_id
        order by u.place
    )
where true;

create table mend._revoked_lease (
    task_id bigint not null,
    token bigint not null,
    queue_id bigint not null,
    ends_at timestamptz not null,
    lease interval not null,
    waits_for_itself boolean not null,
    primary key (task_id, token)
);
create index _revoked_lease_ends on mend._revoked_lease (queue_id, ends_at);
