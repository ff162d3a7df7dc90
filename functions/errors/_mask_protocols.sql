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
