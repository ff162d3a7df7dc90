-- '<class> <rule name>' for the built-in rule that decides an error, or null.
create or replace function mend._builtin_rule(message text, error_type text, code text, http_status integer)
returns text
language plpgsql immutable
as $$
declare
    r mend._reading;
    wording text := message;
    passed text;
    best text collate "C";
    other text collate "C";
begin
    -- The arguments are read as a client library would have printed them. A bar keeps a phrase from spanning two.
    if num_nonnulls(code, http_status) > 0 then
        passed := concat(' | errorcode ' || code, ' | http ' || replace(http_status::text, '-', '0'));
    end if;
    -- Most errors are one short line with nothing in it to take apart.
    if octet_length(message) > 1500 or message collate "C" ~ $re$["'`\n\x1b\x80\u2018\u201C\u201E]|---> |[.]php$re$
        or mend._has_bare_values(message)
    then
        r := mend._read_error(message, error_type);
        wording := r.wording;
        -- A root cause that is more than a hint outweighs whatever was wrapped around it.
        if r.root_wording is not null then
            best := mend._best_rule(concat(r.root_wording, passed));
            best := case when best < '40' and best not like '__ unknown %' then best end;
        end if;
    end if;
    best := coalesce(best, mend._best_rule(concat_ws(' | ', wording, error_type, passed)));
    -- A plain retry needs no second thought.
    if best like '__ t%' then
        return substr(best, 4);
    end if;

    -- No list has every vendor's codes, so before giving up, read KMSThrottlingException as three words.
    if coalesce(best like '4_ permanent %', true) then
        wording := concat_ws(' | ', wording, error_type, passed);
        if wording collate "C" ~ '[a-z][EF]|[Cc]ode[ :=]|occurred [(]' then
            other := mend._best_rule(mend._codes_as_words(wording));
            if other not like '__ permanent %' and (best is not null or other not similar to '__ (auth|quota) %') then
                best := other;
            end if;
        end if;
    end if;

    -- What the caller passed comes first, unless it is what matched, or a status that every fault is sent under.
    if passed is not null and best not like '% ' || coalesce(code, http_status::text)
        and (code is not null or http_status not in (400, 403, 500))
    then
        other := mend._best_rule(passed);
        if mend._may_refine(other, best, http_status) is not true then
            best := other;
        end if;
    end if;
    return case when best not like '__ unknown %' then substr(best, 4) end;
end
$$;
