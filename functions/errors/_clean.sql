-- Error text made fit to store: secrets masked, and at most max_bytes long with a mark where it was cut.
create or replace function mend._clean(raw text, max_bytes integer)
returns text
language plpgsql immutable parallel safe
as $$
declare
    masked text;
    ending text;
    room integer;
begin
    -- Masking comes before cutting, because half a secret no longer looks like one.
    if octet_length(raw) <= 4 * max_bytes::bigint and octet_length(raw) <= greatest(max_bytes, 32768) then
        masked := mend._mask_trace(raw);
        if octet_length(masked) <= max_bytes then
            return masked;
        end if;
    elsif raw is null or max_bytes is null then
        return null;
    end if;

    room := max_bytes - length(' [truncated] ');
    if room < 4 then
        return left('[truncated]', greatest(max_bytes, 0));
    elsif masked is not null then
        -- A traceback names its cause last.
        return mend._fit(masked, room - room / 4) || ' [truncated] ' || mend._fit(masked, room / 4, true);
    end if;

    -- Too long to read whole. The end is read from 4 kB before what is kept, where a private key may have begun.
    if octet_length(raw) <= 4 * max_bytes::bigint then
        ending := mend._mask_trace(right(raw, room / 4 + 4096));
        -- Python's stacks may have been shortened, and then what follows that mark is whole.
        ending := substr(ending, coalesce(nullif(strpos(ending, e'  [truncated]\n  File "'), 0), 4097));
        ending := mend._fit(ending, room / 4, true);
        ending := substr(ending, coalesce(nullif(strpos(ending, e'\n'), 0), nullif(strpos(ending, ' '), 0)));
        if ending is not null then
            return mend._mask_start(mend._fit(raw, room / 2 + 256), room / 2) || ' [truncated] ' || ending;
        end if;
    end if;
    return mend._mask_start(mend._fit(raw, max_bytes + 256), room) || ' [truncated]';
end
$$;
