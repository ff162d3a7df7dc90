-- What is left of an error's wording without the parts that vary from one occurrence of a fault to the next.
create or replace function mend._template(wording text) returns text
language plpgsql immutable
as $$
declare
    rest text collate "C" := wording;
    words text[] collate "C";
    word text collate "C";
    previous text collate "C" := '';
    kept text collate "C" := '';
    after_number boolean := false;
begin
    if rest ~ $re$[./@:\\=][^ ]|[Hh]ost|ENOTFOUND|EAI_|lookup |onnection to |I[Dd]:|id:|ORA-$re$ then
        rest := mend._without_addresses(rest);
    end if;
    words := regexp_split_to_array(rest || ' ', $re$[^\w+/=\x80-\x10FFFF-]+$re$);

    if cardinality(words) > 200 then
        words := words[1:100] || words[cardinality(words) - 99:];
        rest := mend._excerpt(rest, 500);
    end if;
    for i in 1 .. cardinality(words) - 1 loop
        word := words[i];
        if word ~ '.[A-Z]|[0-9/]' then
            word := mend._lasting_part(previous, word, words[i + 1], rest);
            -- SMTP's enhanced status, as in 550 5.1.1.
            if word = words[i] and length(word) = 3 and words[i + 1] = left(word, 1) then
                word := concat_ws('.', word, words[i + 2], words[i + 3]);
            end if;
            after_number := word = '';
        elsif after_number
            and rtrim(word, 's') = any ('{"",m,second,minute,hour,day,am,pm,byte,kb,mb,row,time,attempt,item}')
            or word = any ('{Mon,Tue,Wed,Thu,Fri,Sat,Sun,Jan,Feb,Mar,Apr,May,Jun,Jul,Aug,Sep,Oct,Nov,Dec,-,+,=}')
            -- A name, as in "no mailbox for user alice".
            or previous = any ('{user,username,customer,tenant,member,owner,author,employee}')
            and not mend._is_prose(word)
        then
            word := '';
        else
            after_number := false;
        end if;
        previous := lower(words[i]);
        kept := kept || word;
    end loop;

    -- An excerpt is cut at a place that moves with the length of the ids, so stay clear of it.
    return lower(case when octet_length(kept) > 600 then left(kept, 300) || right(kept, 300) else kept end);
end
$$;
