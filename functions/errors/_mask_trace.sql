-- mend._mask, for a text that may be a Python traceback. Its error comes last, so where masking would end it early,
-- each of its stacks loses all but the last frame.
create or replace function mend._mask_trace(raw text)
returns text
language plpgsql immutable parallel safe
as $$
declare
    masked constant text := mend._mask(raw);
    parts text[];
begin
    if (masked like '% [truncated]' and raw like '%  File "%  File "%') is not true then
        return masked;
    end if;
    parts := string_to_array(raw, '  File "');
    return mend._mask(parts[1] || e'  [truncated]\n  File "' || array_to_string(array(
        select p.frame from unnest(parts[2:]) with ordinality p (frame, n)
        where p.n = cardinality(parts) - 1 or p.frame like '%Traceback (most recent call last)%'
        order by p.n), '  File "'));
end
$$;
