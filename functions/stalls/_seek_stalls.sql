-- Looks for stalls in the queues that lie wholly within the poller's scopes: once a minute, and at every poll in a
-- queue that has one. Returns how many began or ended.
create or replace function mend._seek_stalls(scopes text[], only_queue bigint) returns integer
language plpgsql as $$
declare
    moment constant timestamptz := mend.now();
    is_due boolean := true;
begin
    if only_queue is null then
        update mend._poller p set stalls_sought_at = moment
        where (p.login, p.job) = (
            select s.login, s.job from mend._poller s
            where s.login = session_user and s.job = 'poll'
                and coalesce(s.stalls_sought_at not between moment - interval '50 seconds' and moment, true)
            for update skip locked);
        is_due := found;
    end if;

    perform mend._forget_lingering(scopes) where is_due and only_queue is null;
    return (
        select coalesce(sum(mend._notice_stalls(q)), 0)::integer from mend._queue q
        where coalesce(q.queue_id = only_queue, true) and mend._covers(scopes, q.org, q.site)
            and (is_due or q.queue_id in (select s.queue_id from mend._stall s)));
end;
$$;
