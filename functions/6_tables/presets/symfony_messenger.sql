-- The preset for the Doctrine transport of Symfony Messenger (PHP). mend._presets, in presets.sql, explains the keys.
--
-- Messenger never updates a message. It deletes the row when a try ends, and after a failure first inserts a copy, for
-- a retry or in the failure transport's queue. What it knows of a message is in stamps. PHP's serializer, the default,
-- puts those in `body`, and Symfony's Serializer puts them in `headers` as JSON.

create or replace function mend._preset_symfony_messenger() returns jsonb
language sql stable as $$
    select pg_catalog.jsonb_build_object(
        'name', 'symfony_messenger',
        'versions', 'Symfony Messenger 5.4 to 7.2',
        'table', 'messenger_messages',
        'signatures', array['body headers queue_name available_at delivered_at'],
        'columns', 'id body headers queue_name',
        'note', 'A failed message names its transport, but only the application knows that transport''s queue. '
            'If each has a queue of its own name in this table, and async has default, '
            'give retry => true and deleted_means => ''done''. Until then it is only observed.',
        'settings', pg_catalog.jsonb_build_object(
            -- The time of its first failure, which every copy keeps. In JSON that is only to the second.
            'key_from', format(
                $e$ coalesce(
                    substring(%s from 'redeliveredAt[^-]*([0-9]{4}-[-0-9]+ [0-9:.]+)'),
                    substring(headers from 'redeliveredAt[^0-9]*([-0-9]+T[0-9:]+)') || ' ' || md5(body),
                    id::text) $e$,
                piece.envelope),
            -- There is no failed_since. created_at is cut to the second, and before version 6.3 is in PHP's zone, so it
            -- could make a new failure look older than the watch.
            'failed_when', format($e$ queue_name = 'failed' or %s $e$, piece.is_stamped),
            'unknown_when', format($e$ queue_name = 'failed' and not %s $e$, piece.is_stamped),
            'deleted_means', 'resolved',
            'error_from', mend._symfony_stamp(piece.envelope, 'ErrorDetailsStamp', 'exceptionMessage', 'last'),
            'error_type_from', mend._symfony_stamp(piece.envelope, 'ErrorDetailsStamp', 'exceptionClass', 'last'),
            -- Messenger's own commands take this id.
            'title_from', $e$ 'Message ' || id $e$,
            'kind_from', format(
                $e$ replace(coalesce(
                    substring(%s from e'Envelope\\\\0message\\\\";O:[0-9]+:\\\\"([^"]*)\\\\"'),
                    substring(headers from '"type":"([^"]*)"')), e'\\\\', e'\\') $e$,
                piece.envelope),
            -- Messenger drops a message that fails while it has the stamp of the failure transport, so that stamp is
            -- put under another name. It cannot be cut out, since serialized PHP refers to values by their position.
            --
            -- A message that is signed, or whose stamps cannot be read, gets a null queue, which the table refuses.
            -- delivered_at stays, since Messenger's own retry command may be running the message.
            'retry_set', format(
                $e$ queue_name = case when strpos(headers, '"Body-Sign"') = 0
                    then regexp_replace(%s, '^async$', 'default') end,
                headers = regexp_replace(headers, 'X-Message-Stamp-([^"]*SentToFailureTransportStamp")', e'X-Old-\\1'),
                body = case when starts_with(body, 'TzozNjpc')
                    then encode(decode(%s, 'escape'), 'base64') else %s end $e$,
                mend._symfony_stamp(piece.envelope, 'SentToFailureTransportStamp', 'originalReceiverName', 'first'),
                format(piece.rename, $e$encode(decode(body, 'base64'), 'escape')$e$), format(piece.rename, 'body')),
            'retry', false))
    from (
        select
            envelope,
            format(
                $e$(%s ~ 'SentToFailureTransportStamp.";a:'
                    or headers ~ 'X-Message-Stamp-[^"]*SentToFailureTransportStamp"')$e$,
                envelope) as is_stamped,
            -- The new name is as long as the old, because its length is stored before it.
            $e$regexp_replace(%s, '(SentToFailureTransport)Stamp(.{1,2}";a:)', e'\\1Stale\\2')$e$ as rename
        -- Serialized PHP that is not valid UTF-8 is stored in base64, and then starts like this.
        from (values ($e$case when starts_with(body, 'TzozNjpc')
            then replace(encode(decode(body, 'base64'), 'escape'), e'\\\\', e'\\') else body end$e$)) as v (envelope)
    ) as piece;
$$;

-- SQL for a text property of a message's `first` or `last` stamp of one class, in either format. `envelope` is SQL for
-- the serialized PHP, where a string ends before the next property or a brace, and quotes and backslashes are escaped.
create or replace function mend._symfony_stamp(envelope text, stamp text, property text, which text) returns text
language sql stable as $$
    select format(
        $e$coalesce(
            regexp_replace(
                substring(split_part(%s, %L, %s) from e'^\\\\";s:[0-9]+?:\\\\"(.*?)\\\\";(?:s:[0-9]+:\\\\"\\\\0|[}])'),
                e'\\\\(["''\\\\])', e'\\1', 'g'),
            case when starts_with(headers, '{') then
                (replace(headers, e'\\u0000', e'\\u0020')::json ->> %L)::json -> %s ->> %L end)$e$,
        envelope, stamp || e'\\0' || property, case which when 'first' then 2 else -1 end,
        e'X-Message-Stamp-Symfony\\Component\\Messenger\\Stamp\\' || stamp,
        case which when 'first' then 0 else -1 end, property);
$$;
