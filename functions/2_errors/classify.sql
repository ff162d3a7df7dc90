-- Gives an error its class by the built-in rules, which are listed in the folder `rules`. A rule is a phrase or a
-- numeric code with a class and a rank, and the matching rule with the lowest rank wins (mend._index_rules explains the
-- ranks). Rules are matched against the error's own wording, as parse.sql extracts it, so that a user's data in a
-- message cannot decide the class. The entry point is mend._builtin_rule. A queue's own rules come first, and are in
-- 3_settings/rules.sql.

-- The class of an error and the name of the built-in rule that gave it, or null if no rule decides.
create or replace function mend._builtin_rule(message text, error_type text, code text, http_status integer)
returns mend._classification
language plpgsql immutable
as $$
declare
    r mend._parsed_error;
    wording text;
    passed text;
    best mend._ranked_rule;
    other mend._ranked_rule;
begin
    -- The error cache gives one answer for short messages that differ only by their ids, so no rule may see those.
    if octet_length(message) <= 2000 then
        message := mend._with_ids_as(message, '000000');
    end if;
    wording := message;
    -- The code and status are matched as text, in the form in which a client library would print them. The bars keep a
    -- phrase from matching across two fields.
    if num_nonnulls(code, http_status) > 0 then
        passed := concat(' | errorcode ' || code, ' | http ' || replace(http_status::text, '-', '0'));
    end if;
    -- Most errors are one short line with no quotes, frames or values, and need no parsing.
    if octet_length(message) > 1500 or message collate "C" ~ $re$["'`\n\x1b\x80\u2018-\u201E]|---> |[.]php$re$
        or mend._has_bare_values(message)
    then
        r := mend._parse_error(message, error_type);
        wording := r.wording;
        -- A rule that matches the root cause outweighs the errors that wrap it, unless that rule is only a hint.
        if r.root_wording is not null then
            best := mend._best_rule(concat(r.root_wording, passed));
            best := case when best.rank < 40 and best.class <> 'unknown' then best end;
        end if;
    end if;
    best := coalesce(best, mend._best_rule(concat_ws(' | ', wording, error_type, passed)));
    -- These two classes only lead to an ordinary retry, so the further checks below are not worth their cost.
    if best.class in ('transient', 'timeout') then
        return row(best.class, best.rule)::mend._classification;
    end if;

    -- No list has every vendor's codes. So if no rule matched, or only a hint of `permanent`, try again with names such
    -- as KMSThrottlingException split into words.
    if coalesce(best.class = 'permanent' and best.rank > 40, true) then
        wording := concat_ws(' | ', wording, error_type, passed);
        if wording collate "C" ~ '[a-z][EF]|[Cc]ode[ :=]|occurred [(]' then
            other := mend._best_rule(mend._codes_as_words(wording));
            if other.class <> 'permanent' and (best.rank is not null or other.class not in ('auth', 'quota')) then
                best := other;
            end if;
        end if;
    end if;

    -- The code or status that the caller passed outweighs the message, except as mend._may_refine allows. This is
    -- skipped if that code or status is what already matched, and for a bare 400, 403 or 500, which services send for
    -- faults of every class.
    if passed is not null
        and not starts_with(reverse(' ' || best.rule), reverse(' ' || coalesce(code, http_status::text)))
        and (code is not null or http_status not in (400, 403, 500))
    then
        other := mend._best_rule(passed);
        if mend._may_refine(other, best, http_status) is not true then
            best := other;
        end if;
    end if;
    return case when best.class <> 'unknown' then row(best.class, best.rule)::mend._classification end;
end
$$;

-- The lowest-ranked built-in rule that matches some wording, or null. Each word of the wording is looked up in
-- mend._rule_index, and only the rules that are filed under those words are tried.
create or replace function mend._best_rule(wording text) returns mend._ranked_rule
language plpgsql immutable
as $$
declare
    raw text collate "C" := wording;
    line text collate "C";
    word text collate "C";
    words text[] collate "C";
    candidates jsonb;
    candidate mend._ranked_rule;
    -- The numbers in the text that some rule takes for a code, and those rules.
    codes text[] collate "C";
    code_rules mend._ranked_rule[];
    best mend._ranked_rule;
    best_rank integer := 99;
begin
    -- URLs are dropped, because their words name a resource and not a fault.
    if raw like '%://%' then
        raw := regexp_replace(raw, e'://[^\\s"'']*[^\\s"'':]', '', 'g');
    end if;
    line := mend._words(raw);
    if line like any (array['% not %', '%n t %', '% unrelated %', '% rather %', '% nothing %', '%timeout%']) then
        line := mend._words(mend._without_mentions(raw));
    end if;

    words := string_to_array(line, ' ');
    -- A word repeated through a long message is looked up once.
    if cardinality(words) > 60 then
        words := array(select w from unnest(words) with ordinality as u (w, n) group by w order by min(n));
    end if;

    foreach word in array coalesce(words, '{}') loop
        candidates := mend._rule_index() -> word;
        continue when ((candidates -> 1)::integer < best_rank) is not true;
        for i in 0 .. jsonb_array_length(candidates) - 1 by 4 loop
            continue when line not like (candidates ->> i);
            candidate := row(
                (candidates -> i + 1)::integer, candidates ->> i + 2, candidates ->> i + 3)::mend._ranked_rule;
            exit when candidate.rank >= best_rank;
            if candidates ->> i = '%' then
                codes := codes || word;
                code_rules := code_rules || candidate;
            else
                best := candidate;
                best_rank := best.rank;
                exit;
            end if;
        end loop;
    end loop;

    -- mend._is_code is costly, so it is called only for a code whose rule would beat the best phrase.
    if codes is not null then
        for i in 1 .. cardinality(codes) loop
            if (code_rules[i]).rank < best_rank and mend._is_code(codes[i], line, raw) then
                best := code_rules[i];
                best_rank := best.rank;
            end if;
        end loop;
    end if;

    -- Every library has a timeout exception of its own, so these are matched by the end of the name, which the index of
    -- whole words cannot do.
    if best_rank > 34 and line like any (array['%timeouterror %', '%timeoutexception %']) then
        return row(34, 'timeout', 'exception type')::mend._ranked_rule;
    end if;
    return best;
end
$$;

-- Wording without the faults that it names but does not report. One is a fault that it denies, as in "this is not a
-- quota error". The other is a setting called timeout whose value it refuses, which is restated for the rules.
create or replace function mend._without_mentions(wording text) returns text
language plpgsql immutable
as $$
declare
    rest text collate "C" := lower(wording collate "C");
begin
    if rest like '%timeout%' and rest like any (array[
        '%valid%', '%illegal%', '%unsupported%', '%negative%', '% be %', '%range%', '% too %', '%exceed%max%'
    ]) and rest ~ $re$(?x)
          \m(?: invalid|illegal|unsupported|negative|not\ a\ valid )
            (?: \ (?: value|argument|parameter|option|setting|type|duration|for|of|the|-?[0-9]\w*|[|]) | \ )*
            (?: \ (?: read|write|connect|connection|request|socket|lock|idle|session|statement|query) )?
            \ [\w.-]*timeout (?: _?(?: ms|millis|s|secs?|seconds) )? \M
        | timeout (?: _?(?: ms|millis|s|secs?|seconds) )? (?: \ (?: value|parameter|argument|option|setting|of) )*
            (?: [\ =(]+-?[0-9][\w.]*\)? | \ \w+\ was\ [^,]*,\ but\ it )? :?\ +
            (?: (?: must|should|has\ to|needs\ to|cannot|can't|may\ not) (?:\ not)? \ be\ (?: [<>=0-9]
                    | (?: an?|at|between|in|within|of|no|non\w*|positive|negative|zero|null|none|numeric|int\w*
                        | set\ to\ a | (?: greater|less|more|larger|smaller|longer|shorter)\ than )\M )
                | (?: is\ )? (?: invalid\ value|not\ (?: a\ )?valid|out\ of\ range|too\ (?: large|big|high) )
                | is\ (?: invalid|negative) | exceeds\ (?: the\ )?(?: allowed\ )?max )
        $re$
    then
        rest := regexp_replace(rest, $re$timeout\M(?! (exceeded|expired|after|waiting|while))$re$, '|', 'g')
            || ' | invalid timeout value';
    end if;
    if rest like any (array['%not %', '%n''t %', '%unrelated %', '%rather %', '%nothing %']) then
        rest := regexp_replace(rest, $re$(?x)
            (?: (?: \mnot|n't|\mrather\ than) \ (?: an?|your|the)
                | (?: (?: \mnot|n't) \ (?: (?: due|related)\ to|because\ of|caused\ by|count\w*\ (?: against|towards?))
                    | \munrelated\ to | \mnothing\ to\ do\ with ) (?: \ (?: an?|your|the|any) )? )
            (?: (?: \ (?: usage|rate|plan|daily|monthly|spending|credit|api|account|or) )*
                [\ -](?: quotas?|limits?|limiting|timeout|billing|credits|authentication|credentials) )+ \M
            $re$, ' | ', 'g');
    end if;
    return rest;
end
$$;

-- A message with each of its ids replaced, a number by `stand_in`. An id is a number of six digits or more, or of two
-- or more after a slash, or one of those in mend._with_other_ids_replaced. No built-in rule is about an id. Digits
-- after % are left alone, since in a URL the first two may encode the quote before a secret.
create or replace function mend._with_ids_as(message text, stand_in text) returns text
language sql immutable parallel safe
as $$
    select regexp_replace(
        case
            when message collate "C" ~ $re$(?:^|[^\w%/])[0-9]{4}[0-9]?\M|[0-9a-f]{8}[0-9a-f-][0-9a-f]$re$
                then mend._with_other_ids_replaced(message)
            else message
        end collate "C",
        $re$(?:(?<=/)[0-9]|(?<![\w%])[0-9]{5})[0-9]+\M$re$, stand_in, 'g')
$$;

-- The ids that take longer to find. A UUID, or 24 or more hexadecimal digits, becomes mend._hex_stand_in. A number of
-- four or five digits becomes one of six, unless the message has such a number that a built-in rule knows as a code.
create or replace function mend._with_other_ids_replaced(message text) returns text
language plpgsql immutable parallel safe
as $$
declare
    rest text collate "C" := message;
begin
    -- The first test only saves time. The lookahead asks for a digit, since a fingerprint keeps a word that has none.
    if rest ~ '[0-9a-f]{8}' then
        rest := regexp_replace(rest, $re$(?x) (?<![\w%]) [0-9a-f]{8} (?=[a-f-]*[0-9])
            (?: (?: -[0-9a-f]{4}){4} [0-9a-f]{8} | [0-9a-f]{16} [0-9a-f]* ) \M $re$, mend._hex_stand_in(), 'g');
    end if;
    if mend._rule_index() ?| regexp_split_to_array(rest, $re$(?:[^0-9]|\m[0-9]{1,3}\M)+$re$) then
        return rest;
    end if;
    return regexp_replace(rest, $re$(?<![\w%])[0-9]{4}[0-9]?\M$re$, '000000', 'g');
end
$$;

create or replace function mend._hex_stand_in() returns text
language sql immutable parallel safe
as $$
    select 'fffffffffffffffffffffff0'
$$;

-- Whether `number` is written in `message` as a status or an error code, and not as an id, port, count or line number.
-- `line` is the message after mend._words.
create or replace function mend._is_code(number text, line text, message text)
returns boolean
language plpgsql immutable
as $$
declare
    marked text collate "C" := replace(line collate "C", ' ' || number || ' ', ' # ');
begin
    if marked like any(array[
        '% http # %', '%statuscode # %', '% sqlstate # %', '% errorcode # %', '% status code # %',
        '% error code # %', '% response code # %', '%httperror # %', '% http error # %', '%httpstatus # %',
        '% http status # %', '% http/1 _ # %', '% http/2 # %', '% http/2 0 # %', '% pgcode # %',
        '% smtp # %', '% smtp error # %', '% sql state # %', '%responsecode # %', '%httpcode # %'
    ]) then
        return marked not like '% # ms %';
    end if;

    -- A bare number is weak evidence, good only for a status that is retried: "GET /orders -> 503".
    if number in ('429', '500', '502', '503', '504')
        and replace(message collate "C" || '$', number, '#') like any(array[
            '%-> #%', '%: #$', '%: # {%', '%: # [%', '% (#)%', '% [#]%'
        ])
        and marked like any(array['% http%', '% api %', '% get %', '% post %', '% server %', '% upstream %'])
        and not marked like any(array['%id # %', '% line # %', '% port # %', '% limit # %', '% count # %'])
    then
        return true;
    end if;

    -- These words also come before counts ("returned 404 rows"), so the text after the number is checked as well.
    return marked like any(array[
        ' # %', '% status # %', '% code # %', '%error # %', '%exception # %', '% returned # %', '% got # %',
        '% received # %', '% response # %', '% responded # %', '% responded with # %', '% failed with # %',
        '% failed # %', '% answered # %', '% replied # %', '% status of # %', '% returned a # %',
        '% got a # %', '% with a # %', '% # response %', '% # status %',
        '% # error %'
    ])
    and not marked like any(array[
        '% exit code # %', '% exit status # %', '% exited with % # %', '% zip code # %', '% postal code # %',
        '% area code # %', '% product code # %', '% keyerror # %'
    ])
    and (
        -- A code is followed by neither a lower-case word nor more digits, as in "Error 404: no such page" and "404 No
        -- such page". The same number inside a path is an id, and is ignored.
        replace(message collate "C", number, e'\x01') !~ e'(?:^|[^\\w/])\x01(?: [a-z]|[.,/:][0-9]|-[0-9a-z])'
        or marked like any(array[
            '% # for %', '% # from %', '% # on %', '% # while %', '% # when %', '% # after %', '% # with %',
            '% # error %', '% # response %', '% # status %', '% # body %', '% # message %'
        ])
    );
end
$$;

-- The codes and types in a text, such as ThrottledException or SLOW_DOWN, split into words. Null if it has none.
create or replace function mend._codes_as_words(wording text) returns text
language plpgsql immutable
as $$
declare
    codes text collate "C";
begin
    select string_agg(code[1], ' | ') into codes
    from regexp_matches(wording collate "C", $re$(?x)
        (?: \m[A-Za-z]+ (?: Exception|Error|Fault) | [Cc]ode[\ :=]+[\w.]+ | occurred\ \([\w.]+ ) \M
        $re$, 'g') as code;
    return regexp_replace(replace(codes, '_', ' '), '([a-z])([A-Z])|([A-Z])([A-Z][a-z])', e'\\1\\3 \\2\\4', 'g');
end
$$;

-- Whether `by_wording`, the rule that matched an error's message, may overrule `by_code`, the rule for the code or
-- status that the caller passed. The tens digit of a rank is the rule's weight (see mend._index_rules).
create or replace function mend._may_refine(
    by_code mend._ranked_rule, by_wording mend._ranked_rule, http_status integer
) returns boolean
language sql immutable
as $$
    select case
        when by_code.rank is null or by_wording.rank = by_code.rank and by_wording.rule = by_code.rule then true
        -- A code whose rule overrides or names its fault yields only to an overriding phrase, to a phrase that names a
        -- transient fault or a timeout, or to a quota or rate limit that was sent under another class's status.
        when by_code.rank < 30 then
            by_wording.rank < 20 and (by_wording.class <> 'unknown' or by_code.class = 'permanent')
            or by_wording.rank / 10 = 2 and by_wording.class in ('transient', 'timeout')
                and by_code.class in ('transient', 'timeout', 'permanent')
            or by_wording.class = 'quota' and by_code.class in ('rate_limited', 'auth')
            or by_wording.class = 'rate_limited' and (by_code.class = 'auth' or http_status = 503)
        -- A status such as 404 or 422 is only a hint of `permanent`, but it outweighs a word that hints at a quota, a
        -- rate limit or bad credentials. A 400 says too little even for that.
        when by_code.rank > 40 and by_code.class = 'permanent' and http_status <> 400
            then by_wording.rank < 40 or by_wording.class not in ('quota', 'rate_limited', 'auth')
        else true
    end
$$;

-- The result of mend._index_rules. The installer replaces this body with that result as a constant (see
-- sql/rule_index.sql).
create or replace function mend._rule_index() returns jsonb
language sql immutable parallel safe as $$
    select mend._index_rules();
$$;

-- Builds the index of the built-in rules, a jsonb object of the form {word: [pattern, rank, class, rule, ...]}. Each
-- rule is filed under its rarest word and takes four elements of that word's array, lowest rank first. `pattern` is for
-- LIKE, and is '%' for a numeric code. Classifying a message then costs one binary search for each of its words,
-- however many rules there are.
--
-- Each function in the folder `rules` returns rows of (source, weight, class, phrases), and each phrase is one rule,
-- whose name is the source followed by the phrase. A phrase matches whole words, whatever their case and punctuation.
-- In a phrase, * stands for any text, and #503 for 503 written as a code.
--
-- The lowest rank wins. Its tens digit is the weight, and its units digit is the class, with `permanent` last.
--
--   1  overrides   corrects a broader rule, as a quota per minute is really a rate limit
--   2  names       names the fault
--   3  suggests    is a status or a family of errors that covers several faults
--   4  hints       is a word that decides only when nothing else does
--
-- A rule of the class `unknown` leaves the error unclassified, and so vetoes every rule that ranks after it.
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
            class,
            (coalesce(source || ' ', '') || ltrim(phrase, '#')) collate "C" as rule
        from lists, unnest(phrases) as phrase
    ),

    uses as (
        select rules.*, word, count(*) over (partition by word) as times
        from rules, unnest(string_to_array(btrim(words), ' ')) as word
        where strpos(word, '*') = 0
    ),

    filed as (
        select distinct on (rule, rank)
            word, rank, class, rule, is_code,
            case when is_code then '%' else '%' || translate(replace(words, ' * ', '* '), '*', '%') || '%' end
                as pattern
        from uses
        -- Avoid filing a rule under a short word, which may be rare in the rules but is common in messages.
        order by
            rule, rank, length(word) < 4 and word not between '400' and '599',
            times, length(word) desc, word
    )

    select jsonb_object_agg(word, candidates)
    from (
        select word, jsonb_agg(field order by rank, is_code, rule, place) as candidates
        from filed
        cross join jsonb_array_elements(jsonb_build_array(pattern, rank, class, rule))
            with ordinality as fields (field, place)
        group by word
    ) as by_word
$$;

-- A text as lower-case words, with one space between them and at each end. Messages and rules both pass through here,
-- and underscores are dropped, so rate_limit_exceeded, RateLimitExceeded and RATE_LIMIT_EXCEEDED are the same word. A
-- slash does not split words, which keeps the parts of a path from matching rules. Nested replace() is several times
-- faster than translate() or regexp_replace().
create or replace function mend._words(phrase text)
returns text
language plpgsql immutable parallel safe
as $$
declare
    line text collate "C" := replace(replace(replace(replace(replace(replace(replace(
        lower((' ' || phrase || ' ') collate "C"),
        '_', ''), '.', ' '), ',', ' '), ':', ' '), '-', ' '), '(', ' '), ')', ' ');
begin
    -- Most messages have no other punctuation, and one scan saves them these replacements.
    if line ~ e'[]["''`{}<>;=!\\\\\\n\\r\\t]' then
        line := replace(replace(replace(replace(replace(replace(replace(replace(replace(
            replace(replace(replace(replace(replace(replace(replace(replace(replace(
            line,
            ' b''', ' '), e'\\n', ' '), -- as Python prints bytes and newlines
            '"', ' '), '''', ' '), '`', ' '), '[', ' '), ']', ' '), '{', ' '), '}', ' '), '<', ' '),
            '>', ' '), ';', ' '), '=', ' '), '!', ' '), e'\\', ' '), e'\n', ' '), e'\r', ' '), e'\t', ' ');
    end if;
    while strpos(line, '  ') > 0 loop
        line := replace(line, '  ', ' ');
    end loop;
    return line;
end
$$;
