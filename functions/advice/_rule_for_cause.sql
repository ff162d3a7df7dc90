-- A statement that gives a class to the cause of `f` and to no other. None of the error's text is in it.
create or replace function mend._rule_for_cause(q mend._queue, f mend._failure, class text) returns text
language sql stable as $$
    select mend._statement(
        'set_rule', q, mend._literal('cause ' || f.fingerprint, null), mend._argument('class', class),
        mend._argument('fingerprint', f.fingerprint));
$$;
