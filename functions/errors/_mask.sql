-- Replaces secrets with ***. Each regex runs only behind a LIKE, so ordinary text meets none of them.
create or replace function mend._mask(raw text)
returns text
language plpgsql immutable parallel safe
as $$
declare
    masked text collate "C" := raw;
    lowered text collate "C" := lower(raw collate "C");
begin
    -- Most text has nothing that any step below looks for. A kind of secret that is not listed here is not masked.
    if lowered not like all(array[
        '%@%', e'%\\_%', '%eyj%', '%k-%', '%akia%', '%asia%', '%aiza%', '%xox%', '%sg.%', '%ya29.%', '%glpat-%',
        '%hooks%', '%/bot%', '%bearer%', '%basic %', '%authorization%', '%pass%', '%pwd%', '%secret%', '%token%',
        '%key%', '%sig%'
    ]) then
        return raw;
    end if;

    -- scheme://user:password@host, where the password may itself hold @ or /, and user:password@tcp(host).
    if strpos(lowered, '@') > 0 and lowered like any(array['%://%@%', '%@tcp(%', '%@unix(%']) then
        masked := regexp_replace(masked, $re$(?x)
              (://[^\s:/?"[]*:) (?: [^\s"/]* | [0-9]*[^\s"0-9/?,')][^\s"]* ) @
            | (:) [^\s:]+ @(?=tcp\(|unix\()$re$, e'\\1\\2***@', 'g');
    end if;

    -- Keys that their issuers made recognizable.
    if masked like any(array['%eyJ%', '%k-%', '%AKIA%', '%ASIA%', '%AIza%', '%xox%', '%SG.%', '%ya29.%'])
        or masked like any(array['%glpat-%', '%PRIVATE KEY%', '%hooks%', '%/bot%'])
        or strpos(masked, '_') > 0 and masked like any(array[
            e'%k\\_live\\_%', e'%k\\_test\\_%', e'%whsec\\_%', e'%gh_\\_%', e'%github\\_pat\\_%', e'%hf\\_%',
            e'%npm\\_%', e'%gsk\\_%', e'%shpat\\_%'
        ])
    then
        masked := regexp_replace(masked, $re$(?x)
            \m(?: eyJ[\w-]{8}[\w.-]*                                          # JWT
                | sk-[\w*-]{12}[\w*-]*                                        # OpenAI, Anthropic
                | (?:[sr]k_(?: live|test)|whsec)_[\w*]+                       # Stripe
                | (?: gh[pousr]|hf|npm|gsk|shpat)_[A-Za-z0-9]{16}\w*          # GitHub and its like
                | (?: github_pat_|glpat-|xox[a-z]-|AIza|ya29\.|SG\.)[\w.-]{10}[\w.-]*
                | A[KS]IA[A-Z0-9]{16}                                         # AWS
                | bot[0-9]{6}[0-9]*:[\w-]+                                    # Telegram
                | (?: hooks\.slack\.com/services|api/webhooks/[0-9]+)/[\w/-]+ # Slack, Discord
                | BEGIN[A-Z\ ]*PRIVATE\ KEY-----[A-Za-z0-9+/=\s\\]*
            )$re$, '***', 'g');
    end if;

    -- "Bearer token expired" is prose. A token has a digit or a capital inside, is long, or is in a header.
    if lowered like any(array['%bearer%', '%basic %', '%authorization%']) then
        masked := regexp_replace(masked, $re$(?x)
            ( (?: uthorization|UTHORIZATION) [\\"']*\s*[:=]>?\s*b?[\\"']*
                (?:[Bb]earer|[Bb]asic|BEARER|BASIC|[Tt]oken|Bot|Api[Kk]ey)\ +
            | \m(?:[Bb]earer|[Bb]asic|BEARER|BASIC)\ +
                (?=[\w.~+/-]{6})(?=[\w.~+/-]{0,20}(?:[0-9_]|[a-z][A-Z])|[\w.~+/-]{20})
            ) [\w.~+/-]+=*$re$, e'\\1***', 'g');
    end if;

    -- name=value and "name": "value". After a bare colon, as in "invalid token: expired", only a
    -- password or a value that is long or has a digit counts.
    if (strpos(lowered, '=') > 0 or strpos(lowered, ':') > 0)
        and lowered like any(array['%pass%', '%pwd%', '%secret%', '%token%', '%key%', '%sig%'])
        and lowered ~ e'(pass|word|wd|phrase|secret|token|key|sig|signature)[\\\\"'']* *[:=]'
    then
        masked := regexp_replace(masked, $re$(?xi)
            ( (?: pass(?: word|wd|phrase)|pwd|[_-]pass) [\\"']*\ *(?:=>?|:)\ *(?!yes\)|no\))
            | (?: secret|token|(?: api|access|secret|private|account|auth|subscription)[\ _-]?key
                |[?&](?: key|sig)|[?&-]signature)
              (?: [\\"']*\ *=>?\ * | [\\"']+\ *:\ * | :\ *(?=["']?(?:[\w+/-]{0,16}[0-9]|[\w+/-]{16})) )
            )
            (?: "(?:[^"\\]|\\.)*"? | '(?:[^'\\]|\\.)*'? | \{[^\s}]*\}? | [^\s"'&;{][^\s"'&;]*
              | \\"[^"]*"? )$re$, e'\\1***', 'g');
    end if;
    return masked;
end
$$;
