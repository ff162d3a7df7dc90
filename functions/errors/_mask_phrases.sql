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
        -- Any word but those that tell of a secret without being it.
        '<word>', $re$(?! (?: ids?|name|arn|file|path|version|type|url|at|count|limit|prefix|sha[0-9]*|digest|uuid)\M )
            [a-z0-9]+$re$),
        '<q>', $re$\\*["']$re$),
        e'\\1\\2\\3\\4\\5\\6\\7***')
$$;
