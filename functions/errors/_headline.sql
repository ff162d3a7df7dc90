-- One line that says what broke: the error's type and message, and its root cause if that is another.
create or replace function mend._headline(message text, error_type text default null) returns text
language plpgsql immutable
as $$
declare
    r constant mend._reading := mend._read_error(message);
    said constant text :=
        nullif(mend._fit(btrim(regexp_replace(mend._head(r.message, 600) collate "C", e'\\s+', ' ', 'g')), 300), '');
    root constant text := btrim(regexp_replace(mend._head(r.root_cause, 400) collate "C", e'\\s+', ' ', 'g'));
    has_type constant boolean := strpos(split_part(said, ': ', 1), split_part(error_type, '.', -1)) > 0;
begin
    return nullif(concat(
        concat_ws(': ', case when has_type is not true then error_type end, said),
        ' (caused by ' || case when strpos(said, root) = 0 then mend._fit(root, 200) end || ')'), '');
end
$$;
