create or replace function mend._in_a_sentence(s mend._stalled) returns text
language sql as $$
    select format('%s (for %s)', s.detail, mend._in_words(mend.now() - s.since));
$$;
