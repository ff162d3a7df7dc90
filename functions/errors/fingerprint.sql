create or replace function mend.fingerprint(
    message text,
    error_type text default null,
    code text default null,
    http_status integer default null
)
returns text
language plpgsql immutable security definer
set search_path = pg_catalog, pg_temp
as $$
declare
    r constant mend._reading := mend._read_error(message, error_type);
    -- A chain is known by its two ends, since how many wrappers lie between them is an accident.
    fault constant text := concat(
        mend._template(coalesce(r.outer_wording || ' | ' || r.root_wording, r.wording, '')), e'\n', r.names, e'\n',
        btrim(mend._head(error_type, 200)), e'\n', btrim(mend._head(code, 200)), e'\n', http_status);
begin
    -- decode() yields the bytes as stored, where convert_to() can refuse those of a SQL_ASCII database.
    return left(encode(sha256(decode(replace(fault, e'\\', '/'), 'escape')), 'hex'), 16);
end
$$;

comment on function mend.fingerprint(text, text, text, integer) is
'A short hash that is equal for one fault whatever its ids, addresses, paths and quoted values, and differs '
'between statuses, error codes, root causes and the names of constraints or columns. Never null.';
