-- Masks a value whose name says that it is secret, in the syntax of queries, settings, JSON, XML, SQL, and the maps
-- of most languages.
create or replace function mend._mask_names(raw text)
returns text
language sql immutable parallel safe
as $$
    -- The two control characters meet, and become the mask, unless a kept match stands between them.
    select replace(replace(replace(mend._mask_matches(raw, replace(replace(replace(replace($re$(?xi)
        # These are matched only to be kept.
        ( (?: primary|foreign|unique|idempotency|dedupe?|partition|sort|cache|routing|object|s3|public|job|lock)
            [_-]?key <close> [:=]
        | using\ password:
        | (?: token|credentials):\ [a-z]*(?: error|exception)
        | password:\ (?: expired|required|missing|incorrect|invalid|too|must|is|cannot|authentication|permission)[,.]? )
        |
        # Any value counts after =, after a name in quotes, and after a colon with no space or with a quote.
        ( (?: <password> | <secret> | token | credentials?
            | (?: api|access|private|account|auth|subscription|signing|encryption|master|license)[\ _-]?key
            | [?&](?: key|sig) | [?&-]signature | jsessionid | phpsessid )
          (?: <close> (?:=>?|:=)\ * | [\\"']+\ ?:\ * | : | "\ +value= )
        | <password> :\ + )
        (?: (?:=|\*\*?)?[^\s"'&;{*=>:\\][^\s"'&;]* | \{[^\s}"']+\}? | <quoted> )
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
        $re$,
        '<close>', $re$[\\"'\]]*\ *$re$),
        '<password>', '(?: pass(?: word|wd|phrase)(?: _confirmation|_hash|[0-9])?|pwd|[_."-]pass|_pw)'),
        -- Words may follow, but not id, name, arn, file, path or version, which say where a secret is kept.
        '<secret>', $re$secret(?: key|string
            | [_-](?:[b-eghj-mo-uw-z]|a[^r\W]|f[^i\W]|i[^d\W]|n[^a\W]|p[^a\W]|v[^e\W])[a-z]*(?: _[a-z0-9]+){0,2})?$re$),
        '<quoted>', $re$(?:\[?[be]? (?: "(?:[^"\\]|\\.)*"? | '(?:[^'\\]|\\.|'')*'?
            | \\"(?:[^"]|\\\\\\")*"? | \\\\+"[^"]*"? | \\+'[^']*'? ))$re$),
        e'\\2\\3\\4\\5\x02\\1\x03\\6'), e'\x02\x03', '***'), e'\x02', ''), e'\x03', '')
$$;
