-- Tells whether an error shows that a call had no effect. An error's class cannot say that: a 500 and a 503 are both
-- `transient`, and a ValidationError is `permanent` even when it is about the answer to a call that went through.

-- Whether an error is a refusal: a 4xx other than 408, a 503, a connection that was never made, or a class that the
-- handler itself gave and that says no. A status that the handler passed outweighs the message.
create or replace function mend._is_refusal(e mend._report) returns boolean
language plpgsql immutable
as $$
declare
    never_connected constant text := $re$(?x)
        (connect|pool)\ ?(timeout|timed\ out) | connection\ ?refused | actively\ refused | econnrefused
        | \m(enotfound|eaiagain|gaierror|getaddrinfo)\M | name\ ?resolution | name\ or\ service\ not\ known
        | (could\ not|cannot)\ resolve\ host | no\ such\ host | unknownhost | namenotresolved | newconnectionerror
        | \mconnecterror | clientconnectorerror | endpointconnectionerror | certificate\ ?verify\ ?failed
        $re$;
    -- A client that retries by itself may report a lost connection together with a later one that was refused.
    connection_lost constant text := 'reset|aborted|broken ?pipe|hang up|disconnected|read ?time';
    wording text collate "C";
    line text collate "C";
    statuses integer[] := array[e.http_status];
begin
    if e.class in ('permanent', 'auth', 'quota', 'rate_limited') then
        return true;
    end if;

    if e.http_status is null then
        wording := concat_ws(' | ', (mend._parse_error(e.message, e.error_type)).wording, e.error_type, e.code);
        wording := regexp_replace(wording, e'://\\S*', '', 'g');
        line := mend._words(wording);
        statuses := array(
            select w::integer from (select distinct unnest(string_to_array(line, ' '))) words (w)
            where w ~ '^[1-5][0-9][0-9]$' and mend._is_code(w, line, wording));
    end if;
    -- Every status must be a refusal, since a 500 may quote the 404 that its server met half way through the work.
    if statuses <> '{}' then
        return (select bool_and(s / 100 = 4 and s <> 408 or s = 503) from unnest(statuses) s);
    end if;
    return line !~ connection_lost and (line ~ never_connected or (
        -- Some clients give only the name of the status.
        select r.rule like 'HTTP %' and r.rule not like '%501%'
            and (r.class in ('permanent', 'auth', 'quota', 'rate_limited') or r.rule like '%Service%Unavailable')
        from mend._best_rule(wording) r) is true);
end;
$$;
