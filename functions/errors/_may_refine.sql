-- Whether the rule that an error's words `said` may replace the one for the status or code that was `passed`.
-- Both are answers of mend._best_rule.
create or replace function mend._may_refine(passed text, said text, http_status integer) returns boolean
language sql immutable
as $$
    select case
        when passed is null or said = passed then true
        -- What names its fault yields only to a correction, or to a limit that is sent under another's status.
        when passed collate "C" < '30' then
            said like '1%' and (said not like '__ unknown %' or passed like '__ permanent %')
            or said like '2_ t%' and passed like any (array['__ t%', '__ permanent %'])
            or said like '__ quota %' and passed like any (array['__ rate_limited %', '__ auth %'])
            or said like '__ rate_limited %' and (passed like '__ auth %' or http_status = 503)
        -- A 400 says little. A 404 or a 422 says more than a stray word does, unless that word raises a doubt.
        when passed like '4_ permanent %' and http_status <> 400 then said collate "C" not between '41' and '44'
        else true
    end
$$;
