-- '<rank> <class> <rule name>' for the best built-in rule that matches some wording, or null.
-- See mend._index_rules for the ranks.
create or replace function mend._best_rule(wording text) returns text
language plpgsql immutable
as $$
declare
    said text collate "C" := wording;
    line text collate "C";
    word text collate "C";
    words text[] collate "C";
    candidates jsonb;
    answer text collate "C";
    codes text[] collate "C";
    best text collate "C";
    -- An answer starts with its rank, so it sorts before this only if it is better.
    best_rank text collate "C" := '99';
begin
    -- The words in a URL name a resource and not a fault.
    if said like '%://%' then
        said := regexp_replace(said, e'://[^\\s"'']*[^\\s"'':]', '', 'g');
    end if;
    line := mend._words(said);

    words := string_to_array(line, ' ');
    -- A word repeated through a long message is looked up once.
    if cardinality(words) > 60 then
        words := array(select w from unnest(words) with ordinality as u (w, n) group by w order by min(n));
    end if;

    foreach word in array coalesce(words, '{}') loop
        candidates := mend._rule_index() -> word;
        continue when (candidates ->> 1 < best_rank) is not true;
        for i in 1 .. jsonb_array_length(candidates) by 2 loop
            continue when line not like (candidates ->> i - 1);
            answer := candidates ->> i;
            exit when answer >= best_rank;
            if candidates ->> i - 1 = '%' then
                codes := codes || array[word, answer];
            else
                best := answer;
                best_rank := left(answer, 2);
                exit;
            end if;
        end loop;
    end loop;

    -- Telling a code from an id is costly, so that waits until no phrase has beaten it.
    if codes is not null then
        for i in 2 .. cardinality(codes) by 2 loop
            if codes[i] < best_rank and mend._is_code(codes[i - 1], line, said) then
                best := codes[i];
                best_rank := left(best, 2);
            end if;
        end loop;
    end if;

    -- Every library has a timeout class of its own, and they all end alike.
    if best_rank > '34' and line like any (array['%timeouterror %', '%timeoutexception %']) then
        return '34 timeout exception type';
    end if;
    return best;
end
$$;
