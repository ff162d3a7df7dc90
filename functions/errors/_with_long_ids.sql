-- A message with one and the same number for each of its ids: a number of six digits or more, or of two after a slash.
-- No built-in rule looks for such a number. The stand-in is long, since a secret may be known by its length.
-- Digits after % are left alone, since in a URL the first two may stand for the quote before a secret.
create or replace function mend._with_long_ids(message text) returns text
language sql immutable parallel safe
as $$
    select regexp_replace(
        message collate "C", $re$(?:(?<=/)[0-9]|(?<![\w%])[0-9]{5})[0-9]+\M$re$,
        '00000000000000000000000000000000', 'g')
$$;
