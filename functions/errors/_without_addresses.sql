-- Drops hosts, addresses, paths and request ids. Of a URL only the route is kept: /users/alice/cart is "users cart".
create or replace function mend._without_addresses(wording text) returns text
language plpgsql immutable
as $$
declare
    rest text collate "C" := replace(replace(replace(wording collate "C", 'ORA-', 'ORA '), 'HTTP/1.1', 'HTTP'),
        'HTTP/2', 'HTTP');
    parts text[] collate "C";
    segment text collate "C";
    previous text;
begin
    if rest like '%/%' then
        parts := string_to_array(regexp_replace(rest,
            $re$(?:://|(?:url:?|path:|GET|POST|PUT|PATCH|DELETE|HEAD) /)[^\s"']*$re$, e'\x01\\&\x01', 'g'), e'\x01');
        rest := parts[1];
        for i in 2 .. least(cardinality(parts), 40) by 2 loop
            previous := '';
            foreach segment in array (
                string_to_array(rtrim(split_part(replace(parts[i], '://', ''), '?', 1), ':,.)'), '/'))[2:8] || '{}'
            loop
                -- Under any other scheme, such as s3, it is a file's path.
                exit when parts[i] like '://%' and parts[i - 1] not like all ('{%http,%https,%ws,%wss}');
                -- What follows a plural is one of them.
                if segment ~ '^[a-z_]{2,20}$' and previous not like '%s' then
                    rest := rest || ' ' || segment;
                    previous := segment;
                else
                    previous := '';
                end if;
            end loop;
            rest := rest || ' ' || coalesce(parts[i + 1], '');
        end loop;
    end if;

    return regexp_replace(rest, $re$(?x)
          (?: [Hh]ost(?:=|:\ ) | ENOTFOUND\ | EAI_AGAIN\ | HostException:\ | resolve\ host:\ ) [\w.-]+
        | lookup\ [\w.-]+(?::|\ on) | Connection\ to\ [\w.-]+\ timed
        | (?:[Rr]equest|[Tt]race|Host)[\ _-]?[Ii][Dd] :?\ ?[\w+/=:-]+
        | [^\s(<[]* (?: [/\\][^\s/\\]+[/\\] | /[^\s/]+\.[A-Za-z] ) [^\s:,)]* | \ /\w[^\s:,)]*      # a path
        | (?: \m[A-Za-z]: | \\ ) \\+ (?: [^\s:\\|]+ (?:\ [^\s:\\|]+){0,4} \\+ )*      # on Windows, with spaces
          (?: (?:[^\s:\\|.]+\ ){1,4} [^\s:\\|.]+\.[A-Za-z]\w{1,3}\M | [^\s:,)]* )
        | [\w.+'-]+@[\w.@-]+ | \m[\w-]+\.(?: csv|pdf|jpe?g|png|json|txt|xlsx?|docx?|zip|xml|mp4)\M   # e-mail, a file
        | [a-z0-9.-]+ (?: :(?:[0-9]{4}|80|443)[0-9]*                                   # a host, by its port or domain
            | \.(?: com|net|org|io|dev|ai|co|uk|de|fr|internal|local|svc|example|test)\M )
        | \m[[:xdigit:]]* (?: ::|(?: :[[:xdigit:]]+){2}: ) [[:xdigit:]:]+\M            # IPv6, a MAC address
        $re$, ' 0 ', 'g');
end
$$;
