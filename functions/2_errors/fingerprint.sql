-- Computes an error's fingerprint, the hash by which failures of one cause are grouped into an incident. The hash
-- covers the error's type, code and status, the names that it quotes (from parse.sql), and its wording without ids and
-- addresses (from template.sql). Fingerprints are stored in incidents and in users' rules, so a change to what any of
-- those files computes needs an upgrade step like sql/installer/renew_fingerprints.plpgsql.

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
    r constant mend._parsed_error := mend._parse_error(message, error_type);
    -- Only the two ends of a chain of errors count, since the number of wrappers between them varies for one fault.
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
