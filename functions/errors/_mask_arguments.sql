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
