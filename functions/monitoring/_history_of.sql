-- The closed incidents of an incident's cause within `scopes`, and a sentence on what ended the latest. For an incident
-- that has closed, the latest is itself.
create or replace function mend._history_of(i mend._incident, scopes text[]) returns jsonb
language plpgsql stable as $$
declare
    earlier constant bigint[] := array(
        select s.incident_id from mend._incident s
        where s.queue_id = i.queue_id and s.fingerprint = i.fingerprint and s.closed_at is not null
            and s.step is not distinct from i.step and s.incident_id <> i.incident_id
            and s.closed_at <= coalesce(i.closed_at, 'infinity') and mend._covers(scopes, s.org, s.site)
        order by s.closed_at desc, s.incident_id desc);
    latest mend._incident;
    outcome text;
    act mend._audit;
begin
    select * into latest from mend._incident s
    where s.incident_id = case when i.closed_at is null then earlier[1] else i.incident_id end;
    if not found then
        return jsonb_build_object('earlier', 0, 'last', null, 'summary', 'No earlier incident had this cause.');
    end if;

    select t.state into outcome from mend._task t
    where t.queue_id = i.queue_id and t.closed_at between latest.opened_at and latest.closed_at
        and t.incident_id = latest.incident_id and mend._covers(scopes, t.org, t.site)
    order by t.closed_at desc limit 1;
    select * into act from mend._audit a
    where a.incident_id = latest.incident_id and mend._covers(scopes, a.org, a.site)
        and a.action in ('redrive', 'auto_redrive', 'run_now', 'resolve', 'cancel', 'compensate')
    order by a.acted_at desc, a.audit_id desc limit 1;

    return jsonb_build_object(
        'earlier', cardinality(earlier),
        'last', jsonb_build_object(
            'incident_id', latest.incident_id, 'opened_at', date_trunc('second', latest.opened_at),
            'closed_at', date_trunc('second', latest.closed_at), 'outcome', outcome, 'action', act.action,
            'actor', act.actor, 'reason', act.reason),
        'summary', concat(
            mend._counted(nullif(cardinality(earlier), 0), 'earlier incident', 'earlier incidents')
                || ' had this cause. ',
            format('Incident %s closed %s ago, after %s.', latest.incident_id,
                mend._in_words(mend.now() - latest.closed_at), mend._in_words(latest.closed_at - latest.opened_at)),
            case when act.action is null then ' Nobody had acted on it.' else concat(
                ' The last action was ', replace(act.action, '_', ' '), ' by ', act.actor,
                ' ("' || act.reason || '")', '.')
            end,
            ' Its last task closed as ' || outcome || '.'));
end;
$$;
