-- A procedure that commits can have neither SECURITY DEFINER nor a SET clause. Handlers run with the
-- login's own rights and search path.
create or replace procedure mend.work(queue text default null, time_limit interval default '1 minute')
language plpgsql as $$
declare
    ends_at constant timestamptz := mend.now() + mend._span(coalesce(time_limit, '1 minute'), 'time_limit');
    served record;
    t mend.claimed;
    action text;
    next text;
    ran record;
    -- The queues that the next round asks, or null for all.
    among text[];
    busy text[];
    -- The idle ones are asked again after as many tasks as there are of them, or after a second.
    until_all integer;
    all_at timestamptz;
begin
    perform mend._require_handlers(queue) where queue is not null;

    loop
        busy := null;
        if among is null then
            until_all := 0;
            all_at := clock_timestamp() + interval '1 second';
        end if;
        for served in
            select * from mend._check_in('work', case when work.queue is null then among else array[work.queue] end)
            where current_user = session_user
        loop
            -- Committed first, so that a handler which takes the backend down still costs an attempt.
            select * into t from mend.claim(served.queue, 1, 'mend.work');
            commit;
            if t.task_id is null then
                until_all := until_all + (among is null)::integer;
                continue;
            end if;
            busy := busy || served.queue;
            until_all := until_all - 1;

            -- One transaction for each step, and one more for the task's own handler or its completion.
            for n in 1 .. cardinality(served.handlers) loop
                action := 'run';
                if served.steps[n] is not null then
                    exit when not mend._is_still_leased(t.task_id, t.token);
                    action := (mend.begin_db_step(t.task_id, t.token, served.steps[n])).action;
                    commit;
                end if;
                continue when action = 'skip';
                exit when action = 'wait';

                select * into ran from mend._run_handler(served.handlers[n], served.steps[n], t);
                commit;
                next := ran.next;
                exit when next <> 'go_on';
                t.checkpoints := t.checkpoints || jsonb_build_object(served.steps[n], ran.result);
            end loop;

            if next = 'quit' or mend.now() >= ends_at then
                return;
            end if;
        end loop;
        exit when busy is null and among is null;
        among := case when until_all > 0 and clock_timestamp() < all_at then busy end;
    end loop;
end;
$$;

comment on procedure mend.work is
'Runs the SQL handlers of due tasks, in one queue or in all that this login serves, until none is due or '
'`time_limit` has passed. It commits as it goes, so call it outside any transaction block. Role: worker.';
