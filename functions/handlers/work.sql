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
    is_idle boolean := false;
begin
    perform mend._require_handlers(queue) where queue is not null;

    while not is_idle loop
        is_idle := true;
        for served in
            select * from mend._check_in('work') c
            where current_user = session_user and coalesce(c.queue = work.queue, true)
        loop
            -- Committed first, so that a handler which takes the backend down still costs an attempt.
            select * into t from mend.claim(served.queue, 1, 'mend.work');
            commit;
            continue when t.task_id is null;
            is_idle := false;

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
    end loop;
end;
$$;

comment on procedure mend.work is
'Runs the SQL handlers of due tasks, in one queue or in all that this login serves, until none is due or '
'`time_limit` has passed. It commits as it goes, so call it outside any transaction block. Role: worker.';
