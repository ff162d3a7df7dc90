-- A made-up shop for `pg-mend demo --web`. Each call of shop.work is a moment of its trade, and shop.faults says what
-- goes wrong when. The history is played on a clock that is set back, which is why mend.now is replaced.

create schema shop;
create table shop.clock as select interval '7 days' as behind;
create or replace function mend.now() returns timestamptz
language sql volatile set enable_seqscan = on as $$ select clock_timestamp() - behind from shop.clock $$;

create sequence shop.number start 10400;
create table shop.emails (
    id bigint primary key default nextval('shop.number'),
    subject text,
    team text,
    status text not null default 'pending',
    error text
);
create table shop.products as select n as id, null::text as description from generate_series(1, 5000) as n;
create view shop.undescribed as select id from shop.products where description is null;

select mend.create_queue('orders', owner => 'fulfilment'), mend.create_queue('orders.refund', owner => 'finance');
select mend.set_compensation('orders', 'charge', 'orders.refund');
select mend.set_escalation('orders', '{owner,head of operations}', after => '8 hours');
select mend.create_queue('webhooks', owner => 'integrations'), mend.create_queue('reports', owner => 'finance');
select mend.set_policy('webhooks', max_attempts => 25, delay => '2 min');
select mend.watch(
    'emails', 'shop.emails', failed_when => $$status = 'failed'$$, done_when => $$status = 'sent'$$,
    runnable_when => $$status = 'pending'$$, retry_set => $$status = 'pending'$$, error_from => 'error',
    title_from => 'subject', owner_from => 'team'
);
select mend.create_sweep('describe products', 'shop.undescribed');
select mend.set_budget('describe products', 25, '1 day');

-- A fault strikes `share` of the calls of a step, between two times that count back from the start of the demo.
create table shop.faults as
select f.step, f.share, now() - f.since::interval as since, now() - f.until::interval as until, f.error, f.trace
from (
    values
    ('charge', 0.04, '7 days', '-1 year', 'ConnectionResetError: [Errno 104] Connection reset by peer', null),
    ('ship', 1, '76 hours', '70 hours', 'KeyError: ''postcode''', 'label = courier.label(address["postcode"])'),
    ('ship', 1, '50 min', '6 min', 'KeyError: ''postcode''', 'label = courier.label(address["postcode"])'),
    ('deliver', 0.6, '9 min', '-20 min', 'HTTP 502 Bad Gateway from https://hooks.example.com/in?token=s3cr3t', null),
    ('render', 1, '5 hours', '2 hours', 'HTTP 422: the template "quarterly" has no field vat_rate', null),
    ('send', 0.5, '35 min', '8 min', 'SMTP 550 5.1.1 mailbox unavailable', null),
    ('describe', 0.05, '7 days', '-1 year', 'HTTP 529 overloaded', null)
) as f (step, share, since, until, error, trace);

create function shop.fault(of_step text) returns shop.faults language sql as $$
    select * from shop.faults as f
    where f.step = of_step and mend.now() between f.since and f.until and random() < f.share limit 1;
$$;

-- Takes a leased task through some steps, and reports how it ended.
create function shop.attempt(t mend.claimed, steps text[], cost numeric default null) returns boolean
language plpgsql as $$
declare
    step text;
    f shop.faults;
begin
    foreach step in array steps loop
        continue when t.checkpoints ? step;
        f := shop.fault(step);
        if f.error is not null then
            perform mend.fail(
                t.task_id, t.token, f.error, step => step, cost => cost,
                traceback => e'Traceback (most recent call last):\n  File "shop/orders.py", line 41, in fulfil\n'
                    || e'    task.step("ship", ship, order)\n  File "shop/courier.py", line 88, in ship\n    '
                    || f.trace || e'\n' || f.error);
            return false;
        end if;
        perform mend.checkpoint(t.task_id, t.token, step, jsonb_build_object('id', nextval('shop.number')))
        where cardinality(steps) > 1;
    end loop;
    perform mend.complete(t.task_id, t.token, cost => cost);
    return true;
end;
$$;

create function shop.work(is_sweeping boolean) returns void language plpgsql as $$
declare
    customers constant text[] := '{Acme Garden Supply,Nordlicht GmbH,Café Olé,青葉書店,Tidewater Books}';
    customer constant text := customers[1 + floor(random() ^ 1.5 * 5)];
    number constant bigint := nextval('shop.number');
    run bigint;
    item mend.claimed;
begin
    perform mend.enqueue('orders', key => 'order-' || number, org => customer, payload => jsonb_build_object(
        'item', 'kettle', 'amount', 34.5, 'address', '{"city": "Leeds"}'::jsonb, 'card_token', 'tok_4242424242424242'));
    perform mend.enqueue('webhooks', key => 'order.paid/' || number, org => customer);
    perform mend.enqueue('reports', key => 'sales-' || number) where random() < 0.5;
    insert into shop.emails (subject, team) values (format('Receipt for order %s to %s', number, customer), 'support');

    perform shop.attempt(t, q.steps::text[])
    from (values
        ('orders', '{reserve,charge,ship}'), ('orders.refund', '{refund}'), ('webhooks', '{deliver}'),
        ('reports', '{render}')) q (name, steps),
        mend.claim(q.name, 20, 'shop-1') t;
    update shop.emails e
    set (status, error) = (
        select case when f.error is null then 'sent' else 'failed' end, f.error from shop.fault(left('send' || e.id, 4)) f)
    where e.status = 'pending';

    if is_sweeping then
        run := mend.start_run('describe products', item_cost => 0.12);
        for item in select * from mend.next_items(run, 15 + floor(random() * 25)::integer) loop
            if shop.attempt(item, '{describe}', 0.12) then
                update shop.products set description = 'Fine.' where id::text = item.key;
                perform mend.add_count(run, 'words written', 80);
            end if;
        end loop;
        perform mend.finish_run(run);
    end if;
    perform mend.poll(), (select count(*) from mend.claim_alerts() a, mend.complete_many(a.task_ids, a.tokens));
end;
$$;

-- Moments are hours apart at first, and a minute apart at the end. People deal with what went wrong earlier.
create procedure shop.play_history() language plpgsql as $$
declare
    minutes integer;
begin
    perform setseed(0.3);
    for minutes in
        select generate_series(10080, 4800, -480) union select generate_series(4560, 4080, -60)
        union select generate_series(3840, 480, -240) union select generate_series(330, 90, -30)
        union select generate_series(60, 12, -3) union select generate_series(10, 0, -1) order by 1 desc
    loop
        update shop.clock set behind = make_interval(mins => minutes);
        perform shop.work(is_sweeping => minutes % 240 = 0 and minutes > 0);
        perform mend.redrive(
            incident_id => min(i.incident_id), all_orgs => true, reason => 'Rolled back the new address form.')
        from mend.incidents i where minutes = 4080 and i.queue = 'orders' having count(*) > 0;
        perform mend.acknowledge(i.incident_id, 'Adding the field to the template.')
        from mend.incidents i where minutes = 120 and i.queue = 'reports';
        perform mend.pause('reports', 'Until the template is fixed') where minutes = 120;
        commit;
    end loop;
end;
$$;
