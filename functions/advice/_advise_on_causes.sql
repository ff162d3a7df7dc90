-- Advice on how long to retry each of the 50 commonest causes, or the one given.
-- A cause with over 1,000 failures is judged by an even sample of its tasks.
create or replace function mend._advise_on_causes(q mend._queue, since timestamptz, only_cause text)
returns setof mend._advice
language plpgsql stable as $$
declare
    cause record;
    cases mend._case[];
    f mend._failure;
    e mend._report;
    p mend.policy;
    a mend._advice;
begin
    for cause in
        with unread as materialized (
            select * from mend._unread_failures(q.queue_id, array[mend._scope(q.org, q.site)], since)
        ),
        history as not materialized (
            select s.task_id, s.fingerprint from mend._failure s
            where s.queue_id = q.queue_id and s.fingerprint is not null and s.failed_at >= since
                and mend._is_within(q, s.org, s.site) and (only_cause is null or s.fingerprint = only_cause)
            union all
            select u.task_id, u.fingerprint from unread u where only_cause is null or u.fingerprint = only_cause
        ),
        common as materialized (
            select h.fingerprint, count(*) as failures, (count(*) + 999) / 1000 as one_in
            from history h
            group by h.fingerprint
            having count(*) >= 10
            order by 2 desc, 1
            limit 50
        )
        select c.fingerprint, c.one_in, array_agg(distinct h.task_id order by h.task_id desc) as task_ids
        from common c join history h on h.fingerprint = c.fingerprint and hashint8(h.task_id) % c.one_in = 0
        group by c.fingerprint, c.one_in, c.failures
        order by c.failures desc, c.fingerprint
    loop
        f := mend._failure_of_cause(cause.task_ids[1], cause.fingerprint);
        continue when mend._is_lost_lease(f.message) or (f.message, f.class) = ('deadline exceeded', 'timeout');

        -- What would happen to that failure under today's rules and policies.
        e.message := f.message;
        e.error_type := f.error_type;
        e.code := f.code;
        e.http_status := f.http_status;
        e.class := case when f.rule = 'given by the caller' then f.class end;
        f.class := split_part(mend._classify(q, e, q.org, q.site), ' ', 1);
        f.fingerprint := cause.fingerprint;
        p := mend._policy_for(q, f.step, f.class, q.org, q.site);
        continue when not p.spends_attempt;

        cases := mend._cases(cause.task_ids, cause.fingerprint);
        a := coalesce(mend._advise_waiting(q, f, p, cases), mend._advise_stopping(q, f, p, cases));
        continue when a.finding is null;

        a.fingerprints := array[cause.fingerprint];
        if cause.one_in > 1 then
            a.evidence := a.evidence || format(' These counts are from a sample of one task in %s.', cause.one_in);
        end if;
        if e.class is not null then
            a.statement := null;
            a.evidence := a.evidence || format(
                ' Your code reports it with the class %s, which no rule can override, so change the class there.',
                e.class);
        end if;
        return next a;
    end loop;
end;
$$;
