-- The errors of a trace, from the one raised last down to its root cause, each with only its own lines.
-- What a line is depends on how it starts, so one pass reads every language; see mend._line_kind.
create or replace function mend._without_frames(trace text) returns text[]
language plpgsql immutable
as $$
declare
    lines text[] := string_to_array(replace(replace(trace, e'\r', ''), ' ---> ', e'\nCaused by '), e'\n');
    line text collate "C";
    kind text;
    -- The error being read lies between those that wrap it and those that caused it.
    groups text[] := '{}'::text[];
    wrappers text[] := '{}'::text[];
    said text[] := '{}'::text[];
    causes text[] := '{}'::text[];
    -- `message`, `frames` that follow one, or `stack`, which Python prints before its error.
    -- Or `members`: those of a group after its first, which are skipped.
    reading text := 'message';
    -- The margin of Python's exception groups.
    has_margin boolean := false;
begin
    -- Of the middle of a long trace only the causes are read.
    if cardinality(lines) > 400 then
        lines := lines[1:200] || array(
            select unnest(array[l, e'\tat ']) from unnest(lines[201:cardinality(lines) - 200]) as l
            where l like any (array[
                'Caused by%', '%[cause]: %', 'Next %', 'During handling%', 'The above exception%', 'Traceback (%'])
            limit 60
        ) || lines[cardinality(lines) - 199:];
    end if;

    foreach line in array lines loop
        continue when reading = 'frames' and line like any (array[e'\tat %', '   at %', '']);
        if has_margin and line like any (array['During handling%', 'The above exception%']) then
            -- Outside the margin, these speak of the whole group.
            causes := groups || wrappers || array_to_string(said, e'\n') || causes;
            groups := '{}'::text[];
            wrappers := '{}'::text[];
            said := '{}'::text[];
            has_margin := false;
            reading := 'message';
        end if;
        continue when reading = 'members';
        has_margin := has_margin or line like '%+ Exception Group Traceback %';
        if has_margin and ltrim(line) like any (array['|%', '+ %']) then
            line := substr(ltrim(line), 3);
        end if;
        continue when line = '' or reading = 'stack' and line like ' %' and not has_margin;
        kind := mend._line_kind(line);
        -- PHP prints the root cause first, and its location at the end of a message that may have several lines.
        if line like '%Fatal error: %Uncaught %' then
            said := '{}'::text[];
            causes := '{}'::text[];
            kind := 'cause';
        elsif line like 'Next %' and reading = 'frames' then
            kind := 'wrapper';
        elsif line like '%.php:%' and kind = 'cause' and reading = 'message' and said <> '{}' then
            line := mend._without_location(line);
            kind := 'text';
        end if;

        if kind = 'text' then
            if reading = 'stack' and line not like ' %' then
                said := array[line];
                reading := 'message';
            elsif reading = 'message' and cardinality(said) < 200 then
                said := said || line;
            end if;
        elsif kind = 'frame' then
            reading := case when reading = 'message' and said <> '{}' then 'frames' else reading end;
        elsif kind = 'pointer' then
            -- The line before was source code, or the name of a function.
            if reading = 'message' then
                said := said[1:greatest(cardinality(said) - 1, (line not like '%^%')::integer)];
                reading := case when said = '{}' then 'message' else 'frames' end;
            end if;
        elsif kind = 'fact' then
            if reading <> 'stack' and cardinality(said) < 200 then
                said := said || line;
                reading := case when line like 'Response body%' then 'message' else reading end;
            end if;
        elsif kind = 'stack' then
            reading := 'stack';
        elsif kind = 'context' then
            said := '{}'::text[];
            causes := '{}'::text[];
        elsif kind in ('cause', 'member') then
            exit when cardinality(groups || wrappers) > 30;
            wrappers := wrappers || array_to_string(said, e'\n');
            if kind = 'member' then
                groups := groups || wrappers;
                wrappers := '{}'::text[];
                causes := '{}'::text[];
            end if;
            said := case when kind = 'cause' then array[mend._without_location(line)] else '{}' end;
            reading := 'message';
        elsif kind = 'wrapper' then
            causes := array_to_string(said, e'\n') || causes[1:30];
            said := case when line like 'Next %' then array[mend._without_location(line)] else '{}' end;
            reading := 'message';
        else
            exit when not has_margin;
            reading := 'members';
        end if;
    end loop;
    return array_remove(groups || wrappers || array_to_string(said, e'\n') || causes, '');
end
$$;
