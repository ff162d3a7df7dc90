-- Drops the values, hosts and ids that vary without a digit to give them away.
create or replace function mend._without_values(message text)
returns text
language plpgsql immutable parallel safe
as $$
declare
    rest text collate "C" := replace(message collate "C", 'ORA-', 'ORA ');
begin
    -- Known by the words before them. Other quoted text stays: it is usually the name of what broke.
    if rest like any(array[
        '%)=(%', '%row contains%', '%ost%', '%ENOTFOUND%', '%EAI%', '%lookup%', '%ID:%', '%Id:%', '%id:%',
        '%id=%', '%request ID %', '%/tmp/%', '%?%=%', '%onnection to%', e'%input\\_value=%'
    ]) or rest like any(array['%"%', '%''%']) and rest like any(array[
        '%: "%', '%: ''%', '%alue "%', '%alue ''%', '%entry ''%', '%parsing "%', '%data ''%', '%Token "%',
        '%server at%', '%server on%', '%id":%', '%valid JSON%', '%key value is (%', '%[parameters: %'
    ]) then
        rest := regexp_replace(rest, $re$(?x)
              (?: \)= | row\ contains\ | key\ value\ is\ ) \([^\n]*\)
            | dup\ key:\ \{[^\n]*\} | \[parameters:\ [^\n]*\] | input_value=[^\n]*,\ input_type
            | ',\ \.*"[^\n]*\ is\ not\ valid\ JSON | request\ ID\ [0-9A-F]+:[0-9A-F:]+
            | (?: range: | base\ 10: | float: | string: | entry | [Vv]alue:? | parsing | time\ data | Token
                | server\ at | host\ name | server\ on ) \ (?: "[^"\n]*" | '[^'\n]*' )
            | ( for\ type\ [a-z\ ]+ | for\ enum\ [\w.]+ ) :\ "[^\n]*"
            | (?: [Hh]ost(?:=|:\ ) | ENOTFOUND\ | EAI_AGAIN\ | HostException:\ ) ['"]?[\w.-]+
            | lookup\ [\w.-]+(?::|\ on) | Connection\ to\ [\w.-]+\ timed
            | (?:[Rr]equest|[Tt]race|Host)[\ _-]?[Ii][Dd] ["']?[:=]\ ?["']? [\w+/=-]+
            | \?\w+=[^\s"']* | /tmp/[^\s"':]+
            $re$, e'\\1 ', 'g');
    end if;

    -- Known by their shape.
    if rest like any(array['%.%', '%-%', '%:%', e'%\\_%']) then
        rest := regexp_replace(rest, $re$(?x)
              ( (?: constraint|column|for\ key|module\ named)           # a name stays, whatever its shape
                \ (?: "[^"]+" | '[^']+' ) )
            | ://[^\s/"']+ | [\w.+-]+@[\w.-]+                           # a URL's host, an e-mail address
            | [a-z0-9.-]+ (?: :(?:[0-9]{4}|80|443)[0-9]*                # a host, by its port or its domain
                | \.(?: com|net|org|io|dev|ai|co|uk|de|internal|local|svc|example|test)\M )
            | (?:\m[a-f0-9:]+)?::[a-f0-9:]+\M                           # IPv6
            | [\w-]* (?: [a-zA-F]-\w*[0-9] | [0-9]\w*-[a-zA-F] ) [\w-]* # a UUID, worker-7f9c-xkqzp
            | \m[a-z]+[_-][a-z]*[A-Z][A-Za-z0-9]{8}[A-Za-z0-9]*\M       # cus_NffrFeUfNV
            $re$, e'\\1 0 ', 'g');
    end if;
    return rest;
end
$$;
