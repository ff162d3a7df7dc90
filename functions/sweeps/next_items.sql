-- Runs with the caller's rights, since it reads and stamps their source.
--
-- A run goes through three passes: new rows, then retries that are due, then rested rows, so that
-- failing rows never starve new ones. Its bookmark means that no call reads what an earlier one has.
create or replace function mend.next_items(run_id bigint, max_items integer default 1) returns setof mend.claimed
language plpgsql set bytea_output = 'hex' set extra_float_digits = 1
set datestyle = 'ISO' set intervalstyle = 'postgres' as $$
declare
    turn mend._turn := mend._begin_hand_out(run_id, max_items);
    s constant mend._source := turn.source;
    handed mend.claimed[] := array[]::mend.claimed[];
    page_size integer;
    page mend._item[];
    due mend._due;
    gone bigint[];
    step record;
    has_seen_the_start boolean := false;
    is_held boolean := false;
begin
    if turn.bookmark is null or mend._relation(s) is null then
        perform mend._wrong_state(problem, 'Put it right, or call mend.create_sweep again.')
        from mend._drift(s, null) problem
        where problem is not null;
    end if;

    if s.version_column is not null then
        perform mend._reread_versions(run_id);
    end if;

    page_size := turn.wanted;
    while cardinality(handed) < turn.wanted loop
        if turn.pass = 'due' then
            select * into step from mend._due_items(run_id, turn.wanted - cardinality(handed), handed <> '{}');
            due := row(step.task_ids, step.keys, step.orgs)::mend._due;
            is_held := step.is_held;
            if not is_held and coalesce(cardinality(due.task_ids), 0) < turn.wanted - cardinality(handed) then
                turn.pass := 'rested';
            end if;
            gone := mend._departed(s, due);
            handed := handed || mend._settle_items(run_id, gone, mend._without(due.task_ids, gone));
            -- Room that went to rows which have left is asked for again.
            exit when is_held and (handed <> '{}' or due.task_ids is null);
            continue;
        end if;

        if turn.pass = 'new' and turn.bookmark is null then
            exit when has_seen_the_start;
            has_seen_the_start := true;
            perform mend._settle_items(run_id, mend._departed(s, mend._idle_items(run_id)), '{}');
        end if;

        if turn.pass = 'rested' and s.order_column is null then
            page := mend._read_rested(run_id, s, turn.org, turn.bookmark, page_size);
        else
            page := mend._read_items(s, turn.org, turn.bookmark, page_size);
        end if;
        select * into step
        from mend._hand_out(
            run_id, page, turn.wanted - cardinality(handed), cardinality(page) < page_size, handed <> '{}');
        handed := handed || step.handed;
        is_held := step.is_held;
        exit when is_held;

        turn.pass := step.pass;
        turn.bookmark := step.bookmark;
        page_size := least(page_size * 8, 10000);
    end loop;

    if handed <> '{}' then
        return query select * from mend._with_rows(run_id, s, handed);
    end if;
    if turn.is_capped and not is_held and (turn.skipped = 0 or handed = '{}') then
        perform mend._note_skipped(run_id, mend._read_items(s, turn.org, null, null), 0);
    elsif turn.skipped > 0 then
        perform mend._note_skipped(run_id, null, cardinality(handed));
    end if;
end;
$$;

comment on function mend.next_items is
'Leases up to `max_items` rows of the sweep to the run, each with its row as the payload: new rows first, '
'then retries. Empty when nothing is eligible, the budget or the time is spent, or the run is held; '
'`run_wait` says whether to ask again. It reads the source '
'with your rights. Commit before you start on them, since other runs wait for that. Role: worker.';
