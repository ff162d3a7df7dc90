-- Statements that give the cause of `f` a class of its own, and that class a policy.
create or replace function mend._policy_for_cause(q mend._queue, f mend._failure, variadic fields text[]) returns text
language plpgsql stable as $$
declare
    own_class constant text := 'cause_' || f.fingerprint;
begin
    return mend._rule_for_cause(q, f, own_class) || (
        -- A step's policy outranks a class's, so the class is named again under each step that has one.
        select string_agg(
            e'\n' || mend._statement(
                'set_policy', q,
                variadic array[mend._argument('step', s.step), mend._argument('class', own_class)] || fields),
            '' order by s.step nulls first)
        from (
            select null::text as step
            union
            select l.step from mend._policy l
            where l.queue_id = q.queue_id and l.scope = any (mend._enclosing(q.org, q.site)) and l.class is null
        ) s);
end;
$$;
