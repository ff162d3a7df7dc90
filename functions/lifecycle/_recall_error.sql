-- '<class> <rule>' for an error like one that was lately found to hold no secret, or null.
--
-- Masking and classifying are half the cost of a failure, and failures come in crowds that differ only by an id.
-- Only a sample is remembered, so that messages which never repeat cost little.
create or replace function mend._recall_error(
    message text, error_type text, code text, http_status integer, out matched text
)
language plpgsql as $$
declare
    sought constant text := format('%L %L %s %s', error_type, code, http_status, mend._with_long_ids(message));
begin
    select f.matched into matched from mend._familiar_error f where f.likeness = sought collate "C";
    if not found then
        -- A serializable transaction that wrote here would conflict with each one that reads.
        if random() < 1 / 32::float8 and current_setting('transaction_isolation') <> 'serializable' then
            insert into mend._familiar_error (likeness, matched, forget_at)
            select sought, min(r.matched), mend.now() + interval '10 minutes'
            from unnest(array[message, mend._with_long_ids(message)]) m,
                coalesce(mend._builtin_rule(m, error_type, code, http_status), 'unknown') r (matched)
            where octet_length(sought) <= 2000
            having bool_and(mend._mask(m) = m) and count(distinct r.matched) = 1;
        end if;
    end if;
end;
$$;
