-- alert_severity, which is the same for every caller.
begin;
select no_plan();

select is(mend.alert_severity(kind), severity, format('%L is %s', kind, severity))
from (
    values
    ('incident_closed', 'success'), ('breaker_closed', 'success'), ('stall_cleared', 'success'),
    ('pause_reminder', 'info'),
    ('incident', 'failure'), ('digest', 'failure'), ('a kind of the user''s', 'failure'), (null, 'failure')
) as expected (kind, severity);

select * from finish();
rollback;
