-- Masks the secrets in a text and cuts it to size, before an error is stored or anything is shown to a person. The
-- entry point is mend._clean. It rests on mend._mask, which runs one regular expression for each kind of secret. The
-- text can be of any size and content, so every step bounds its work, and text that would cost too much to mask is cut
-- off and never passed on unmasked. docs/errors.md lists what is masked.

create or replace function mend.mask(raw text) returns text
language sql immutable parallel safe
as $$
    select mend._clean(raw, 65536)
$$;

comment on function mend.mask is
'A text with its secrets replaced by `***`, as in a stored error, and cut to 64 kB. Use it to show a person a payload, '
'result or key, which are stored as given.';

-- A JSON document with its secrets masked. Whatever stands under a secret's name is hidden whole.
create or replace function mend._mask_document(document jsonb, depth integer default 0) returns jsonb
language plpgsql immutable as $$
begin
    return case
        when depth > 50 then '"***"'
        when jsonb_typeof(document) = 'string' then to_jsonb(mend.mask(document #>> '{}'))
        when jsonb_typeof(document) = 'array' then (
            select coalesce(jsonb_agg(mend._mask_document(e.value, depth + 1) order by e.n), '[]')
            from jsonb_array_elements(document) with ordinality e (value, n))
        when jsonb_typeof(document) = 'object' then (
            select coalesce(jsonb_object_agg(mend.mask(e.key), case
                when strpos(mend.mask(jsonb_build_object(e.key, 'x')::text), '***') > 0 then '"***"'
                else mend._mask_document(e.value, depth + 1)
            end), '{}')
            from jsonb_each(document) e)
        else document
    end;
end;
$$;

-- A text with its secrets masked, cut to at most `max_bytes`, with "[truncated]" where it was cut.
create or replace function mend._clean(raw text, max_bytes integer)
returns text
language plpgsql immutable parallel safe
as $$
declare
    masked text;
    ending text;
    kept_bytes integer;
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

    kept_bytes := max_bytes - length(' [truncated] ');
    if kept_bytes < 4 then
        return left('[truncated]', greatest(max_bytes, 0));
    elsif masked is not null then
        -- The last quarter is kept for the end of the text, because a traceback names its cause last.
        return mend._fit(masked, kept_bytes - kept_bytes / 4)
            || ' [truncated] ' || mend._fit(masked, kept_bytes / 4, true);
    end if;

    -- The text is too long to mask whole, so its ends are masked separately. Masking of the end starts 4 kB before the
    -- part that is kept, because a private key may have begun there.
    if octet_length(raw) <= 4 * max_bytes::bigint then
        ending := mend._mask_trace(right(raw, kept_bytes / 4 + 4096));
        -- Drop those 4 kB again. If mend._mask_trace shortened the stacks, keep everything from its "[truncated]" on.
        ending := substr(ending, coalesce(nullif(strpos(ending, e'  [truncated]\n  File "'), 0), 4097));
        ending := mend._fit(ending, kept_bytes / 4, true);
        ending := substr(ending, coalesce(nullif(strpos(ending, e'\n'), 0), nullif(strpos(ending, ' '), 0)));
        if ending is not null then
            return mend._mask_start(mend._fit(raw, kept_bytes / 2 + 256), kept_bytes / 2) || ' [truncated] ' || ending;
        end if;
    end if;
    return mend._mask_start(mend._fit(raw, max_bytes + 256), kept_bytes) || ' [truncated]';
end
$$;

-- mend._mask for a text that may be a Python traceback. A traceback has its error last, so if masking cut the text
-- short, this drops all but the last frame of each stack and masks what remains.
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

-- Masks `raw`, which is the start of a longer text, and keeps at most `max_bytes`. An @ is appended so that a URL which
-- was cut inside its password still matches. The last 64 bytes are dropped because they may hold the start of a key
-- that is too short to be recognized.
create or replace function mend._mask_start(raw text, max_bytes integer)
returns text
language plpgsql immutable parallel safe
as $$
declare
    masked constant text := mend._mask(raw || '@');
begin
    return mend._fit(masked, least(max_bytes, greatest(octet_length(masked) - 64, 0)));
end
$$;

-- Replaces secrets with ***, one kind after another.
--
-- A large regular expression costs many times what the rest of this function does, so each one runs only if a cheap
-- LIKE test finds text that it could match. The expressions are few and large because a connection keeps only 32 of
-- them compiled.
create or replace function mend._mask(raw text)
returns text
language plpgsql immutable parallel safe
as $$
declare
    lowered text collate "C";
    cut integer;
    has_name boolean;
begin
    -- A terminal's colour code could separate a name from its value, or hide where a token starts. Removing each code
    -- takes time, so a text that has 8,000 of them is cut short.
    if strpos(raw collate "C", e'\x1b') > 0 then
        if split_part(raw collate "C", e'\x1b', 8000) <> '' then
            return mend._mask_start(mend._head(raw, 7000), 7000) || ' [truncated]';
        end if;
        raw := mend._without_colours(raw);
    end if;
    lowered := lower(raw collate "C");
    -- Text that begins like a secret is slow to match even if it is not one, so a long text is cut off at the 100th
    -- such place.
    if octet_length(raw) > 1000 then
        cut := strpos(regexp_replace(lowered, $re$(?x)
            (?: key|token|pass|word|pwd|secret|auth|ization|cookie|[?&]sig|[?&]code) [\\"']*[:=>] | --begin
            | (?: key|token|secret|word) [s0-9_-]\w*[\\"']*[:=]
            | (?: bearer|basic|password|login|-cli|sshpass|sqlcmd|mysql|mariadb|mongo|mongosh|dump|admin) [\ "']
            $re$, 'CUT', 1, 100), 'CUT');
        if cut > 0 then
            return mend._mask_start(mend._head(raw, cut - 1), octet_length(raw)) || ' [truncated]';
        end if;
    end if;

    if strpos(lowered, '-') > 0 then
        -- A private key is masked first. Otherwise a name before it, as in "secret=-----BEGIN", would have the BEGIN
        -- line masked as its value, and the key would no longer be recognized.
        if lowered like '%--begin %private key%' then
            raw := mend._mask_tokens(raw);
        end if;
        if lowered like any(array['%--%', '%-u%:%', '%curl%:%'])
            or lowered like any(array['%-p%', '%-a%'])
            and lowered like any(array['%mysql%', '%maria%', '%mongo%', '%sshpass%', '%login%', '%-cli%', '%sqlcmd%'])
        then
            raw := mend._mask_arguments(raw);
        end if;
    end if;

    if lowered like any(array['%bearer %', '%basic %', '%authorization%', '%cookie%'])
        or strpos(lowered, '@') > 0 and lowered like any(array['%://%@%', '%@tcp(%', '%@unix(%'])
    then
        raw := mend._mask_protocols(raw);
    end if;

    has_name := lowered like any(array['%key%', '%token%', '%pass%', '%pw%', '%cre%', '%auth%', '%identified%']);
    if has_name
        and (
            -- Without quotes and spaces, and with = and > as colons, one pattern serves for each name.
            -- Nested replace() is several times faster than translate().
            replace(replace(replace(replace(replace(replace(replace(
                lowered, ' ', ''), '"', ''), '''', ''), e'\\', ''), ']', ''), '=', ':'), '>', ':'
            ) like any(array[
                '%key:%', '%token:%', '%pass:%', '%word:%', '%password_:%', '%wd:%', '%pw:%', '%phrase:%',
                '%secret%:%', '%tial:%', '%tials:%', '%auth:%', '%wordvalue:%', '%wordtype:%'])
            or replace(replace(lowered, e'\\', ''), '"', '''') like any(array[
                '%key'',%', '%token'',%', '%secret%'',%', '%word ''%', '%word e''%', e'%password\\_%', '%by ''%']))
        or strpos(lowered, '=') > 0 and lowered like any(array['%sig%=%', '%sess%=%', '%?code=%', '%&code=%'])
    then
        raw := mend._mask_names(raw);
    end if;
    if lowered like '%:oracle:%' or has_name and (
        lowered like any(array[
            '%value"%', '%value''%', e'%value\\\\%', '%value:%', '%value=%', '%value =%', e'%\\%3%',
            e'%\\%253%', '%word %$%', '%config% set %'])
        or lowered ~ $re$(?x) (?: key|token|secret|word|wd|phrase)
            (?: [s0-9_")-]\S*\ *[:=] | \)=
                | \ (?: provided|supplied|given|used|is|was):?\ +(?: \S*[0-9] | \S{16}) )$re$)
    then
        raw := mend._mask_phrases(raw);
    end if;
    return mend._mask_tokens(raw);
end
$$;

-- Masks API keys and tokens that are known by their issuer's prefix, and also webhook paths and private keys. The
-- prefixes are listed because, by shape alone, a key cannot be told from an id such as cus_... or req_...
create or replace function mend._mask_tokens(raw text)
returns text
language sql immutable parallel safe
as $$
    -- The LIKE lists spare ordinary text the regular expression. So when you add a prefix to the expression, add a part
    -- of it to one of the lists, or it may never be tried. In the list for underscores, ! stands for an underscore.
    select case when octet_length(raw) >= 16 and raw collate "C" ~ '[A-Za-z0-9_*/+.~-]{16}' and (
        raw like any(array['%eyJ%', '%ZXlK%', '%GR13%', '%dapi%', '%cmVm%', '%EZ_K%', '%bot%:%', '%~%'])
        or strpos(raw collate "C", 'A') > 0 and raw like any(array[
            '%AIza%', '%A_IA%', '%AA%', '%ACCA%', '%ATAT%', '%ABSK%', '%AKCp%', '%LTAI%', '%A3%'])
        or strpos(raw collate "C", '_') > 0 and replace(raw collate "C", '_', '!') like any(array[
            '%sk!%', '%gh_!%', '%pat!%', '%glc!%', '%glsa!%', '%shp%', '%pscale!%', '%sntry%', '%sec!%', '%secret!%',
            '%v1!%', '%fo1!%', '%lsv2!%', '%fm%!%', '%!live!%', '%!test!%', '%k!prod!%', '%hf!%', '%org!%',
            '%npm!%', '%n!api!%', '%ntn!%', '%pnu!%', '%r8!%', '%rdme!%', '%gems!%', '%s_p!%', '%sm!%', '%JARS!%',
            '%K!%', '%figd!%', '%nfp!%', '%phx!%', '%!mmk%'])
        or strpos(raw collate "C", '-') > 0 and raw like any(array[
            '%k-%', '%K-%', '%gl%-%', '%xox%', '%pp-%', '%x-%', '%ib-%', '%X-%', '%U-%', '%I-%', '%Y-%', '%pi-%',
            '%sq0%', '%-u%', '%pat-%', '%key-%', '%xai-%', '%pul-%', '%ico-%', '%p8e-%', '%s4t2%'])
        or strpos(raw collate "C", '.') > 0 and raw like any(array[
            '%ya29.%', '%SG.%', '%hv_.%', '%dp.%', '%dt0c%', '%sl.%', '%v1.%', '%pat%.%', '%sat.%',
            '%.G_____.%', '%.X_____.%', '%.Y_____.%'])
        or strpos(raw collate "C", '/') > 0 and raw like any(array['%1//0%', '%s/T%', '%s/E%', '%hook%']))
    then mend._mask_matches(raw, $re$(?x)
        (?: \m | \\[nt] | %[23][0-9A-F] ) (?:
            # Prefixes that no word or name begins with.
              (?: eyJ | ZXlK | ops_eyJ | sk-(?: proj|ant|svcacct|admin|or|lf)- | [sr]k_(?: live|test|prod)_ | whsec_
                | github_pat_ | gl(?: pat|dt|ft|rt|cbt|ptt|imt|oas|soat|ffct|agent)- | gl(?: c|sa)_ | GR1348941
                | xox[a-z][.-] | xapp- | AIza | ya29\. | GOCSPX- | 1//0 | SG\. | xkeysib- | hv[sbr]\. | dp\.[ps][ta]\.
                | pypi-Ag | pscale_ | sntry[su]_ | sq0[a-z]{3}- | sb_secret_ | HRKU- | PMAK- | NRAK- | FLWSECK
                | AGE-SECRET-KEY- | ATATT | ABSK | EAA[ACM] | dt0c01\. | sha256~ | fo1_ | fm[12][ar]?_ | fio-u- | tk-us-
                | bedrock-api-key- | v1\.0-[0-9a-f]{12} | [ps]at\.[\w-]{12}[\w-]*\.[A-Za-z0-9]{12}
                | (?: duffel|shippo)_(?: live|test)_ | lsv2_ | pat-(?: na|eu)1- | tskey- | nvapi- | sl\.[uAB]
                | atlasv1\. | [\w.~]{3}[0-9]Q~ | [0-9]{6}[0-9]*[:]AA | bot[0-9]{6}[0-9]*: )
              [\w.+/~*=-]{10} (?: [\w.+/~*=-] | \\/ )*
            # Prefixes that also begin names, such as npm_config_registry, need a long unbroken tail.
            | (?: (?: gh[pousr]|hf|api_org|npm|gsk|shp(?: at|ca|pa|ss)|do[opr]_v1|lin_api|ntn|secret|pnu|r8|rdme
                    |rubygems|sbp|sgp|sk|sm_[aps]at|CLOJARS|dckr_pat|figd|nfp|phx)_
                | (?: sk|xai|pplx|pul|ico|p8e|key|API|s-s4t2(?: ud|af))- | dapi | AKCp | cmVmd | LTAI | EZ[AT]K )
              [A-Za-z0-9*]{16} [\w*-]*
            | (?: A[KSB]IA|ACCA|A3T[A-Z0-9])[A-Z0-9]{16} | A3-[A-Z0-9]{6,}-[A-Z0-9-]+ | [A-Za-z0-9]{6}_[A-Za-z0-9]+_mmk
            | [0-9a-f]{12}[0-9a-f]*-us[0-9]+ | pat[A-Za-z0-9]+\.[0-9a-f]{12}[0-9a-f]*
            | [MNO][TDjz][\w]+\.[GXY][\w-]{5}\.[\w-]{12}[\w-]* )

        # A webhook's path is its secret, and HTTP clients print it apart from the host.
        | hooks\.slack\.com/[a-z]+/[\w/+-]+
        | / (?: services/T[A-Z0-9]+/B[A-Z0-9]+ | (?: workflows|triggers)/[TE][A-Z0-9]+/[A-Z0-9]+
            | api/(?: v[0-9]+/)?webhooks/[0-9]{6}[0-9]* | webhookb2 | hooks/catch/[0-9]+ ) / [\w@/-]+

        # An encrypted private key begins with fields of its own.
        | --BEGIN\ (?:[A-Z0-9]+\ )*PRIVATE\ KEY(?:\ BLOCK)?----- (?: [\s"',]|\\+[nr])*
          (?: [A-Za-z0-9+/]{8} | Proc-Type | Version: | Comment: ) (?:-?[\w+/=\s:,\\."'()])*
        $re$, '***')
    else raw end
$$;

-- Masks credentials on a command line, whether it is printed as a shell reads it or as a list of strings.
create or replace function mend._mask_arguments(raw text)
returns text
language sql immutable parallel safe
as $$
    select mend._mask_matches(raw, replace(replace(replace(replace($re$(?x)
        # A short option means a password only to some programs. To ssh, -p is a port.
        # The longest match wins, so the arguments before the option must not include it.
        ( --(?:[a-z0-9]+-)* (?: pass(?: word|wd|phrase)?|pwd|secret|token|bearer
            | (?: api|access|secret|private|auth|account|license|master|encryption)-?key )
        | \m(?: sshpass|mongo(?: sh|dump|restore|export|import)?|login) <gap> (?: (?:<word>|-[^p\s]) <next> ){0,10} -p
        | \m(?: redis|valkey)-cli <gap> (?: (?:<word>|-[^a\s]) <next> ){0,10} -a
        | \msqlcmd <gap> (?: (?:<word>|-[^P\s]) <next> ){0,10} -P )
        (?: (\ +) (?: \*{0,2}[^\s"'\\*-]\S* | "[^"]*"? | '[^']*'? ) | (\\?["'],\ ?\\?["']) [^"'\\-][^"'\\]* )

        | ( \m(?: (?: mysql|mariadb-?)(?: dump|admin|import|check)?|sshpass) <gap>
            (?: (?:<word>|-[^p\s]) <next> ){0,10} -p )
        (?: \*{0,2}[^\s"',*]<rest> | "[^\s",][^"]*" | '[^\s',][^']*' )

        # curl -u user:password
        | ( [\s"'](?:-[sSLkfv]*[uU]|--(?: proxy-)?user) (?: =["']? | <gap> )? [\w.@%+-]*: ) [^\s"'/]<rest>
        $re$,
        '<word>', $re$[^\s"',-]$re$),
        '<next>', $re$[^\s"',]* <gap>$re$),
        '<gap>', $re$[\s"',]+$re$),
        '<rest>', $re$[^\s"']*$re$),
        e'\\1\\2\\3\\4\\5***')
$$;

-- Masks credentials where a standard puts them: in a URL or an HTTP header.
create or replace function mend._mask_protocols(raw text)
returns text
language sql immutable parallel safe
as $$
    select mend._mask_matches(raw, replace(replace(replace($re$(?x)
        # scheme://user:password@host. The password may hold @ or /, but a port and a path are not one.
          (://[^\s:/?"[]*:) (?: [^\s"/]* | [0-9]*[^\s"0-9/?,')] (?:/?[^\s"/])* /? ) (@)
        # scheme://token@host, where a short name is taken for a user's.
        | (://) [\w.~%+=-]{16} [\w.~%+=-]* :? (@)
        | (:) [^\s:]+ (@(?: tcp|unix)\()

        # A header's value is masked whatever it looks like if it is in quotes or follows a known scheme.
        | ( (?: uthorization|UTHORIZATION)
            (?: <is> (?:[Bb]earer|[Bb]asic|BEARER|BASIC|[Tt]oken|Bot|Api[Kk]ey)\ +
              | [\\"'\]]*\ ?(?:=>?|:)\ *\[?b?\\*["'] (?:<scheme>)? ) )
          (?: [^\s"'\\,]+ | <parameters> )
        # Elsewhere it must not be a word: "Bearer token expired" and "authorization: denied" are prose.
        | ( (?: uthorization|UTHORIZATION) <is> (?:<scheme>)? | \m(?:[Bb]earer|[Bb]asic|BEARER|BASIC)\ \ ? )
          (?: [\w.~+/|-]* (?: [0-9][A-Za-z] | [A-Za-z][0-9] | [0-9]{6} | [a-z][A-Z][a-z]?[A-Z] | ==)
            | [A-Za-z]{24} | \*\*\* ) [\w.~+/|:=%-]*
        | ( (?: uthorization|UTHORIZATION) <is> <scheme> | (?:[Cc]ookie|COOKIE)[sS]? <is> ) <parameters>
        $re$,
        '<scheme>', $re$(?: AWS4|OAuth2|[A-Za-z-]+) (?:-[A-Z]+[0-9]*)*\ $re$),
        '<is>', $re$ (?: [\\"'\]]*\ ?(?:=>?|:) | \\*["'], ) \ {0,3}\[?b?[\\"']* $re$),
        '<parameters>', $re$ (?: [\w.-]+= (?: \\?"[^"\s=]*" | [^\s"'\\,;]* ) [,;]\ ? (?:[\w-]+[,;]\ ?)* )*
            [\w.-]+= (?: \\?"[^"\s=]*=*\\?" | [^\s"'\\,;]* ) $re$),
        e'\\1\\3\\5\\7\\8\\9***\\2\\4\\6')
$$;

-- Masks a value whose name says that it is secret, in the syntax of queries, settings, JSON, XML, SQL, and the maps
-- of most languages.
create or replace function mend._mask_names(raw text)
returns text
language sql immutable parallel safe
as $$
    -- The pattern's first group matches harmless text that must be kept, and the replacement puts that group between
    -- chr(2) and chr(3). For a secret the group is empty, so the two characters are adjacent and become ***.
    select replace(replace(replace(mend._mask_matches(raw, replace(replace(replace(replace(replace(replace($re$(?xi)
        # These are matched only to be kept.
        ( (?: primary|foreign|unique|idempotency|dedupe?|partition|sort|cache|routing|object|s3|public|job|lock)
            [_-]?key <close> [:=]
        | using\ password:
        | (?: token|credentials):\ [a-z]*(?: error|exception)
        | password:\ (?: expired|required|missing|incorrect|invalid|too|must|is|cannot|authentication|permission)[,.]? )
        |
        # Any value counts after =, after a name in quotes, and after a colon with no space or with a quote.
        ( (?: <name> | [?&](?: key|sig) | [?&-]signature | jsessionid | phpsessid )
          (?: <close> (?:=>?|:=)\ * | [\\"']+\ ?:\ * | : | "\ +value= )
        | <password> :\ + )
        (?: (?:=|\*\*?)?[^\s"'&;{*=>:\\] (?: [^\s"'&;] | <brackets> )* | \{[^\s}"']+\}? | <quoted> )
        |
        ( (?: secret|token|(?: api|access|secret|private)_?key):\ + | password\  | identified\ (?: with\ \w+\ )?by\  )
        <quoted>
        |
        # Otherwise it must not be a word or a status, as in "invalid token: expired".
        ( (?: <secret> | token | credentials? | [a-z0-9][_.-]?key | (?: api|access|secret|license)\ key | auth
            | [?&]code | _session )
          (?: <close> (?:=>?|:) | \\*["'], ) \ *\[?b?[\\"']* )
        (?: [^\s"'&;:=,*]* (?: [a-z][0-9] | [0-9][a-z] | [0-9]{6} ) | [a-z+/_-]*[a-z+/]{16} ) [^\s"'&;,\\]*
        |
        ( (?: password|secret|token|(?: api|access|secret|private)_?key) (?:\ type="[^"<>]*")? > ) [^\s<>][^<>]* (</)
        |
        # An indented assignment is a line of code in a trace. Half of its expression would mislead, or be the secret.
        ( (?:^|\n)[\ \t]+ (?:[a-z]+\ )? [\w.$@]* <name> (?: :\ \w+)? \ :?=\  ) (?: [^*\n] | \*\*\*[^\n] ) [^\n]*
        $re$,
        '<name>', $re$(?: <password> | <secret> | token | credentials?
            | (?: api|access|private|account|auth|subscription|signing|encryption|master|license)[\ _-]?key )$re$),
        -- A call or a subscript belongs to the value, with its quotes and spaces, as in password=config["db"].
        '<brackets>', $re$[[(] (?: [^][()\n] | [[(][^][()\n]*[])] )* [])]$re$),
        '<close>', $re$[\\"'\]]*\ *$re$),
        '<password>', '(?: pass(?: word|wd|phrase)(?: _confirmation|_hash|[0-9])?|pwd|[_."-]pass|_pw)'),
        -- Words may follow, but not id, name, arn, file, path or version, which say where a secret is kept.
        '<secret>', $re$secret(?: key|string
            | [_-](?:[b-eghj-mo-uw-z]|a[^r\W]|f[^i\W]|i[^d\W]|n[^a\W]|p[^a\W]|v[^e\W])[a-z]*(?: _[a-z0-9]+){0,2})?$re$),
        '<quoted>', $re$(?:\[?[befr]? (?: "(?:[^"\\]|\\.)*"? | '(?:[^'\\]|\\.|'')*'?
            | \\"(?:[^"]|\\\\\\")*"? | \\\\+"[^"]*"? | \\+'[^']*'? ))$re$),
        e'\\2\\3\\4\\5\\7\x02\\1\x03\\6'), e'\x02\x03', '***'), e'\x02', ''), e'\x03', '')
$$;

-- Masks a value whose name says that it is secret, where more than a separator stands between the two.
create or replace function mend._mask_phrases(raw text)
returns text
language sql immutable parallel safe
as $$
    select mend._mask_matches(raw, replace(replace(replace($re$(?xi)
        # API_KEY_PROD=, "api_keys": [, and prose. The value must not be a word or a number.
        ( (?: <name> (?: s | [0-9]+ | value | s?(?: [_-]<word> ){1,3} ) [\\"'\]]* \ * (?: =>? | : )
            | <name> \ (?: provided|supplied|given|used|is|was) :? \  )
          \ * (?: \[\s* )? [\\"']* )
        (?: [\w+/.~-]* (?: [a-z][0-9] | [0-9][a-z] ) [\w+/.~-]{4}
            | [\w+/.~-]{6}[\w+/.~-]* (?: [a-z][0-9] | [0-9][a-z] ) | [a-z+/]{16} )
        (?: [^\s"'&;,\\\]] | \\?["'],\s*\\?["'][\w+/.~=-]{8}[\w+/.~=-]*(?=\\?["']\s*[],]) )*

        # PostgreSQL's DETAIL, a URL inside another, a setting that is a pair of fields, and two tools' own forms.
        | ( <name> "?\)=\( ) \*{0,2}[^*)][^)\n]*
        | ( <name> (?: %22)? %(?: 25)?3[AD] (?: %22)? ) (?: [\w.~+-] | %(?: 25)?(?: 2[BF]|3D) )+
        | ( <q>(?: name|key)<q> \ ?(?: :|=>)\ ? <q>[\w.-]* <name> (?: [_-]<word> )?
            <q>,\s* <q>value<q> \ ?(?: :|=>)\ ? <q> )
          \*{0,2}[^*"'\\] (?: [^"'\\] | \\[^"'] | '\w )*
        | ( (?: configure|config)\ set\ [\w.:/-]* <name> \ +["']? ) [^\s"'*-][^\s"']*
        | ( :oracle:[a-z0-9]+:[^\s/@:]+/ ) (?: "[^"]*" | [^\s@*][^\s@]* )
        | ( password\ + ) \$[a-z_]*\$ (?: [^$] | \$[a-z_]*[^a-z_$] )* (?: \$[a-z_]*\$ )?
        $re$,
        '<name>', $re$(?: pass(?: word|wd|phrase) | secret | token
            | (?: api|access|private|secret|signing|encryption|master|license)[\ _-]?key )$re$),
        -- Any word except those that describe a secret without being it, as in API_KEY_ID.
        '<word>', $re$(?! (?: ids?|name|arn|file|path|version|type|url|at|count|limit|prefix|sha[0-9]*|digest|uuid)\M )
            [a-z0-9]+$re$),
        '<q>', $re$\\*["']$re$),
        e'\\1\\2\\3\\4\\5\\6\\7***')
$$;

-- Replaces the matches of a masking pattern, one at a time. Each match is slow to find, so a text that has more than 16
-- is cut off after the 16th.
create or replace function mend._mask_matches(raw text, pattern text, replacement text)
returns text
language plpgsql immutable parallel safe
as $$
declare
    sentinel constant text := e'\x01end\x01';
    done text := '';
    rest text collate "C" := raw;
    place integer;
begin
    for n in 1..17 loop
        rest := regexp_replace(rest, pattern, replacement || sentinel);
        place := strpos(rest, sentinel);
        if place = 0 then
            return done || rest;
        end if;
        exit when n = 17;
        done := done || mend._head(rest, place - 1);
        rest := right(rest, 1 - place - length(sentinel));
    end loop;
    return done || ' [truncated]';
end
$$;
