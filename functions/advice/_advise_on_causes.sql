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
        select c.fingerprint, c.one_in, array(
            select distinct id from unnest(c.task_ids) id where hashint8(id) % c.one_in = 0 order by id desc
        ) as task_ids
        from (
            select h.fingerprint, (count(*) + 999) / 1000 as one_in, array_agg(h.task_id) as task_ids
            from (
                select s.task_id, s.fingerprint from mend._failure s
                where s.queue_id = q.queue_id and s.fingerprint is not null and s.failed_at >= since
                    and mend._is_within(q, s.org, s.site)
                union all
                select u.task_id, u.fingerprint
                from mend._unread_failures(q.queue_id, array[mend._scope(q.org, q.site)], since) u
            ) h
            where only_cause is null or h.fingerprint = only_cause
            group by h.fingerprint
            having count(*) >= 10
            order by count(*) desc, h.fingerprint
            limit 50
        ) c
    loop
        f := mend._failure_of_cause(cause.task_ids[1], cause.fingerprint);
        continue when f.task_id is null or mend._is_lost_lease(f.message)
            or (f.message, f.class) = ('deadline exceeded', 'timeout');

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

        cases := mend._cases(q, cause.task_ids, cause.fingerprint);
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
