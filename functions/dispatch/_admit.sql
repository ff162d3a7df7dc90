-- Locks the due tasks that may start now, past pauses, breakers and retry budgets. Claims, sweeps and
-- the poller's requeue all come through here.
create or replace function mend._admit(q mend._queue, wanted integer, scopes text[]) returns bigint[]
language plpgsql as $$
declare
    held text[];
    half_open mend._hold[] := array[]::mend._hold[];
    hold mend._hold;
    budget mend._retry_budget;
    no_retries text[] := array[]::text[];
    admitted bigint[] := array[]::bigint[];
    picked bigint[];
    ordinary bigint[];
    subject bigint[];
    allowed integer;
    target integer;
begin
    if not q.is_gated then
        return mend._pick(q, wanted, scopes);
    end if;

    held := mend._paused(q);
    if q.has_breakers then
        foreach hold in array mend._holds(q.queue_id, null) loop
            if hold.probe_at <= mend.now() then
                half_open := half_open || hold;
            else
                held := held || hold.scope;
            end if;
        end loop;
    end if;

    -- Each round that turns tasks away also rules out their scope, so the rounds come to an end.
    while not '' = any (held) loop
        picked := mend._pick(q, wanted - cardinality(admitted), scopes, held, no_retries, admitted);
        target := cardinality(admitted) + cardinality(picked);
        ordinary := picked;

        foreach hold in array half_open loop
            subject := mend._within(ordinary, hold.scope, retries_only => false);
            continue when subject = '{}';
            admitted := admitted || mend._start_probes(hold.circuit_id, subject[1:mend._probe_slots(hold.circuit_id)]);
            ordinary := mend._without(ordinary, subject);
            held := held || hold.scope;
        end loop;

        if q.has_retry_budgets then
            -- Narrowest first, so that a retry which its org's budget refuses takes no room in the queue's.
            for budget in
                select * from mend._retry_budget b where b.queue_id = q.queue_id order by b.site, b.org
            loop
                subject := mend._within(ordinary, budget.scope, retries_only => true);
                continue when subject = '{}';
                allowed := least(mend._retry_room(budget, cardinality(subject)), cardinality(subject))::integer;
                continue when allowed = cardinality(subject);
                ordinary := mend._without(ordinary, subject[allowed + 1:]);
                no_retries := no_retries || budget.scope;
            end loop;

            perform mend._tally_retries(b, cardinality(retries))
            from mend._retry_budget b, mend._within(ordinary, b.scope, retries_only => true) retries
            where b.queue_id = q.queue_id and retries <> '{}';
        end if;

        admitted := admitted || ordinary;
        exit when cardinality(admitted) = target;
    end loop;
    return admitted;
end;
$$;
