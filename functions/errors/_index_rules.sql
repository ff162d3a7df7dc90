-- The built-in rules, filed under the rarest word of each: {word: [pattern, answer, ...]}, best first.
-- An answer is '<rank> <class> <rule name>', and a code's pattern is '%'.
-- The installer keeps the result as mend._rule_index(). A message then costs a binary search per word,
-- however many rules there are.
--
-- A rule list has rows of (source, weight, class, phrases). A phrase matches whole words, whatever
-- their case and punctuation; * stands for any text, and #503 for 503 written as a code.
-- The lowest rank wins: first by weight, then by class, where permanent comes last.
--
--   overrides   corrects a broader rule: a quota per minute is a rate limit
--   names       names the fault
--   suggests    a status or family of errors that covers several faults
--   hints       a word that decides only when nothing else does
--
-- The class unknown vetoes whatever ranks after it.
create or replace function mend._index_rules()
returns jsonb
language sql immutable parallel safe
as $$
    with lists as (
        select * from mend._rules_postgres()
        union all select * from mend._rules_databases()
        union all select * from mend._rules_schemas()
        union all select * from mend._rules_protocols()
        union all select * from mend._rules_runtimes()
        union all select * from mend._rules_services()
        union all select * from mend._rules_clouds()
        union all select * from mend._rules_wording()
    ),

    rules as materialized (
        select
            10 * array_position(array['overrides', 'names', 'suggests', 'hints'], weight)
            + array_position(
                array['quota', 'rate_limited', 'auth', 'timeout', 'transient', 'unknown', 'permanent'], class
            ) as rank,
            mend._words(ltrim(phrase, '#')) collate "C" as words,
            phrase like '#%' as is_code,
            (class || ' ' || coalesce(source || ' ', '') || ltrim(phrase, '#')) collate "C" as answer
        from lists, unnest(phrases) as phrase
    ),

    uses as (
        select rules.*, word, count(*) over (partition by word) as times
        from rules, unnest(string_to_array(btrim(words), ' ')) as word
        where strpos(word, '*') = 0
    ),

    filed as (
        select distinct on (answer, rank)
            word, rank, answer, is_code,
            case when is_code then '%' else '%' || translate(replace(words, ' * ', '* '), '*', '%') || '%' end
                as pattern
        from uses
        -- Short words are rare in rules but common in messages.
        order by
            answer, rank, length(word) < 4 and word not between '400' and '599',
            times, length(word) desc, word
    )

    select jsonb_object_agg(word, candidates)
    from (
        select word, jsonb_agg(field order by rank, is_code, answer, place) as candidates
        from filed, unnest(array[pattern, rank || ' ' || answer]) with ordinality as fields (field, place)
        group by word
    ) as by_word
$$;
