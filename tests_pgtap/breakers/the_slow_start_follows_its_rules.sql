-- The two pure functions of the slow start, as a table of cases. Each case gives the fields in which a circuit differs
-- from the usual one below, an event, and the fields that must change. Every other field must stay as it was.
begin;
select no_plan();

-- Times (the fields that end in _at) are written as seconds from the event.
create function pg_temp.circuit(fields jsonb) returns mend._circuit language sql as $$
    select jsonb_populate_record(null::mend._circuit, jsonb_object_agg(
        key, case when key like '%\_at' then to_jsonb(mend.now() + value::float8 * interval '1 s') else value end))
    from jsonb_each('{
        "credit": 8, "streak": 0, "next_hold": "0.5 s", "has_answered": true, "has_relapsed": false,
        "repeated_unknowns": 0, "probe_at": -30, "probed_at": -30, "troubled_at": -90,
        "cycle_starts": 0, "cycle_successes": 0
    }' || fields);
$$;

-- Unless `fields` says otherwise, one success of an enqueued task that the circuit admitted.
create function pg_temp.event(fields jsonb) returns mend._circuit_event language sql as $$
    select jsonb_populate_record(null::mend._circuit_event, jsonb_build_object(
        'reported_at', mend.now(), 'calls', 1, 'was_admitted', true,
        'follows_unknown', false, 'is_polled', false, 'is_swept', false) || fields);
$$;

create table event_cases (rule text, circuit jsonb, event jsonb, changes jsonb);
insert into event_cases values
(
    'a good probe lets two start, ends the streak and makes the next hold short',
    '{"credit": 0, "streak": 5, "has_answered": false, "next_hold": null}', '{}',
    '{"credit": 2, "streak": 0, "has_answered": true, "next_hold": "0.5 s", "cycle_successes": 1}'
),
('each success lets two more start', '{}', '{"calls": 3}', '{"credit": 14, "cycle_successes": 3}'),
('in a table, ten more', '{}', '{"calls": 3, "is_polled": true}', '{"credit": 38, "cycle_successes": 3}'),
(
    'but two once a row has failed',
    '{"has_relapsed": true}', '{"calls": 3, "is_polled": true}', '{"credit": 14, "cycle_successes": 3}'
),
('credit has a cap', '{"credit": 99999}', '{}', '{"credit": 100000, "cycle_successes": 1}'),
(
    'a success during a Retry-After hold adds to the ceiling, not to the coming cycle',
    '{"probe_at": 10, "cycle_at": 10, "ceiling": 4}', '{"calls": 2}', '{"credit": 12, "ceiling": 6}'
),
(
    'one failure holds nothing while there is credit',
    '{}', '{"class": "transient"}', '{"streak": 1, "has_relapsed": true}'
),
(
    'five in a row halve the pace and hold briefly, and the next hold is longer',
    '{"streak": 4}', '{"class": "transient"}',
    '{"streak": 5, "has_relapsed": true, "credit": 4, "probe_at": 0.5, "next_hold": "0.65 s", "troubled_at": 0}'
),
(
    'one is enough when the credit has run out',
    '{"credit": 0}', '{"class": "transient"}',
    '{"streak": 1, "has_relapsed": true, "probe_at": 0.5, "next_hold": "0.65 s", "troubled_at": 0}'
),
(
    'holds grow to open_for at most',
    '{"credit": 0, "next_hold": "50 s"}', '{"class": "transient"}',
    '{"streak": 1, "has_relapsed": true, "probe_at": 50, "next_hold": "1 min", "troubled_at": 0}'
),
(
    'before any success, a failed probe holds for all of open_for',
    '{"credit": 0, "streak": 5, "has_answered": false, "next_hold": null}', '{"class": "transient"}',
    '{"streak": 6, "probe_at": 60, "next_hold": "1 min", "troubled_at": 0}'
),
(
    'failures that arrive during a hold do not halve the pace again',
    '{"streak": 5, "has_relapsed": true, "probe_at": 10}', '{"class": "transient", "calls": 3}', '{"streak": 8}'
),
(
    'the hold of a table runs from its last probe',
    '{"streak": 4, "next_hold": "40 s"}', '{"class": "transient", "is_polled": true}',
    '{"streak": 5, "has_relapsed": true, "credit": 4, "probe_at": 10, "next_hold": "52 s", "troubled_at": 0}'
),
(
    'and one streak halves its pace only once',
    '{"streak": 5, "has_relapsed": true, "next_hold": "10 s"}', '{"class": "transient", "is_polled": true}',
    '{"streak": 6, "probe_at": -20, "next_hold": "13 s", "troubled_at": 0}'
),
(
    'a sweep holds for less after a first unknown error',
    '{"streak": 4, "next_hold": "1 min"}', '{"class": "unknown", "is_swept": true}',
    '{"streak": 5, "has_relapsed": true, "credit": 4, "probe_at": 12, "troubled_at": 0}'
),
(
    'a failure that the circuit did not admit costs no credit',
    '{}', '{"class": "transient", "was_admitted": false}', '{"streak": 1}'
),
(
    'but five in a row prolong the outage',
    '{}', '{"class": "transient", "was_admitted": false, "calls": 5}', '{"streak": 5, "troubled_at": 0}'
),
('a permanent failure does not count, and earns credit', '{"streak": 4}', '{"class": "permanent"}', '{"credit": 10}'),
('but is no proof that an outage is over', '{"credit": 0, "has_answered": false}', '{"class": "permanent"}', '{}'),
(
    'the second task to repeat an unknown error may still mean an outage',
    '{"repeated_unknowns": 1}', '{"class": "unknown", "follows_unknown": true}',
    '{"repeated_unknowns": 2, "streak": 1, "has_relapsed": true}'
),
(
    'the third means a bug, which holds no work back but keeps the circuit',
    '{"repeated_unknowns": 2, "streak": 4}', '{"class": "unknown", "follows_unknown": true}',
    '{"repeated_unknowns": 3, "streak": 5, "credit": 10, "troubled_at": 0}'
),
(
    'repeats do not count while nothing succeeds',
    '{"has_answered": false}', '{"class": "unknown", "follows_unknown": true}', '{"streak": 1}'
),
(
    'a task that recovers from an unknown error shows that it was no bug',
    '{"repeated_unknowns": 3}', '{"follows_unknown": true}',
    '{"repeated_unknowns": null, "credit": 10, "cycle_successes": 1}'
),
(
    'and later repeats do not count',
    '{"repeated_unknowns": null}', '{"class": "unknown", "follows_unknown": true, "calls": 3}',
    '{"streak": 3, "has_relapsed": true}'
),
(
    'one Retry-After holds the circuit, even from a call that it did not admit',
    '{"cycle_at": -30, "cycle_successes": 6}',
    '{"class": "rate_limited", "retry_after": "20 s", "was_admitted": false}',
    '{"streak": 1, "has_relapsed": true, "troubled_at": 0, "probe_at": 20, "credit": 6, "ceiling": 6,
    "cycle": "50 s", "cycle_at": 20, "cycle_successes": 0}'
),
(
    'a second one extends the hold, to an hour at most',
    '{"probe_at": 10, "has_relapsed": true}', '{"class": "rate_limited", "retry_after": "2 days"}',
    '{"streak": 1, "probe_at": 3600}'
),
(
    'and never shortens it',
    '{"probe_at": 10, "has_relapsed": true}', '{"class": "rate_limited", "retry_after": "3 s"}', '{"streak": 1}'
);

-- The breaker has the defaults, which open it after five failures in a row, for a minute.
select test.queue('q'), mend.set_breaker('q');
select
    is(
        mend._apply_event(pg_temp.circuit(c.circuit), b, pg_temp.event(c.event), backlog => 100),
        pg_temp.circuit(c.circuit || c.changes), c.rule
    )
from event_cases as c cross join mend._breaker as b;

select is((mend._apply_event(pg_temp.circuit(c.circuit::jsonb), b, e, c.backlog)).credit - 8, c.earned, c.rule)
from (
    values
    ('a row earns ten with a backlog of up to 1,000', '{}', true, 1000, 10),
    ('and the cube root of a larger one', '{}', true, 10000, 22),
    ('but 25 at most', '{}', true, 1000000, 25),
    ('after a failure the backlog does not count', '{"has_relapsed": true}', true, 10000, 2),
    ('nor does it ever for claimed tasks', '{}', false, 10000, 2)
) as c (rule, circuit, is_polled, backlog, earned)
cross join pg_temp.event(jsonb_build_object('is_polled', c.is_polled)) as e
cross join mend._breaker as b;

-- Every Retry-After starts a new cycle when its `hold` ends, with the new `ceiling` as its credit.
create table retry_after_cases (rule text, circuit jsonb, retry_after interval, hold float8, cycle text, ceiling int);
insert into retry_after_cases values
(
    'it holds for as long as it says, and keeps to what the provider took',
    '{"cycle_at": -40, "cycle_starts": 31, "cycle_successes": 30}', '20 s', 20, '60 s', 30
),
('with no success only probes will go', '{"cycle_at": -40, "ceiling": 30}', '20 s', 20, '60 s', null),
('it holds for an hour at most', '{"cycle_at": 0}', '50 years', 3600, '1 hour', null),
('a cycle is at least a second', '{"cycle_at": 0}', '100 ms', 0.1, '1 s', null),
('a first short wait is taken as it is', '{"cycle_at": -4, "cycle_successes": 5}', '1 s', 1, '5 s', 5),
(
    'a repeated one doubles a short cycle',
    '{"cycle_at": -1, "cycle": "2 s", "ceiling": 2, "cycle_successes": 2}', '1 s', 4, '5 s', 2
),
(
    'a longer cycle grows toward 25 calls while that yields more',
    '{"cycle_at": -1, "cycle": "8 s", "ceiling": 10, "cycle_successes": 20}', '1 s', 10, '11 s', 20
),
(
    'but not past a minute',
    '{"cycle_at": -1, "cycle": "50 s", "ceiling": 4, "cycle_successes": 5}', '1 s', 60, '61 s', 5
),
(
    'nor when it yields no more, and then a shorter cycle lowers the ceiling',
    '{"cycle_at": -1, "cycle": "8 s", "ceiling": 12, "cycle_successes": 12}', '1 s', 1, '2 s', 3
),
(
    'above 25 calls the cycle shrinks toward that',
    '{"cycle_at": 0, "cycle": "20 s", "ceiling": 50, "cycle_successes": 50}', '1 s', 10, '10 s', 25
),
(
    'a wait of over two seconds is never lengthened',
    '{"cycle_at": -1, "cycle": "2 s", "ceiling": 2, "cycle_successes": 2}', '3 s', 3, '4 s', 2
);

select
    is(
        mend._apply_retry_after(pg_temp.circuit(circuit), retry_after, mend.now()),
        pg_temp.circuit(circuit || jsonb_build_object(
            'probe_at', hold, 'cycle_at', hold, 'cycle', cycle, 'ceiling', ceiling, 'credit', coalesce(ceiling, 0),
            'cycle_starts', 0, 'cycle_successes', 0
        )),
        'Retry-After: ' || rule
    )
from retry_after_cases;

select * from finish();
rollback;
