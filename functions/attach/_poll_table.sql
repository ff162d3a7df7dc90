-- Runs one half of a table's poll, or its first look, with the caller's rights. Keys and times are read and written
-- alike from every connection, and a watch's expressions find what they found for their registrant.
create or replace function mend._poll_table(queue text, half text, most integer, ends_at timestamptz default null)
returns table (action text, tasks bigint)
language plpgsql set bytea_output = 'hex' set extra_float_digits = 1
set datestyle = 'ISO' set intervalstyle = 'postgres' set timezone = 'UTC' set jit = off as $$
declare
    t constant mend._table := mend._turn_at(queue);
    own_path constant text := current_setting('search_path');
begin
    if t.queue is null then
        return;
    end if;

    perform set_config('search_path', coalesce((t.watch).search_path, own_path), true);
    case half
        when 'register' then
            perform mend._take_in_captured(queue, 0);
            perform from mend._take_look(mend._table_of(t), null, null, is_registering => true);
        when 'watch' then
            return query select * from mend._watch_table(t, most, ends_at);
        when 'serve' then
            return query select * from mend._serve_table(t, most, ends_at);
    end case;
    perform pg_catalog.set_config('search_path', own_path, true);
end;
$$;
