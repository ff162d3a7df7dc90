-- In a problem of RFC 7807 the title is the provider's message. Anywhere else it is likely to be the user's.
create or replace function mend._title_as_message(said text) returns text
language sql immutable
as $$
    select case
        when said like '%title%' and said collate "C" ~ $re$(?x) ["'] (?:
            status["']:\ ?"?[45][0-9][0-9]\M | type["']:\ ?["'](?: https?:|about:|urn:|/) | detail["']:\ ?["'] )$re$
            then replace(replace(said, '"title":', '"msg":'), '''title'':', '''msg'':')
        else said
    end
$$;
