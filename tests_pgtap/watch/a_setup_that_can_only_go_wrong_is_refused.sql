begin;
select no_plan();
set local client_min_messages = error;

create function pg_temp.watch(source text, more text) returns text language sql as $$
    select format(
        $w$select mend.watch(%1$L, %1$L, failed_when => 'status = ''failed''', retry_set => 'status = ''new''',
            %2$s)$w$,
        source, more);
$$;
create function pg_temp.problem() returns text language sql as $$
    select test.poll('1 hour');
    select detail from mend.health() where name = 'sources' and not ok;
$$;

create table steps (job integer, step integer, status text, primary key (job, step));
create table heap (id integer, status text);
insert into heap values (1, 'new'), (1, 'done');

select throws_like(
    pg_temp.watch('steps', $$done_when => 'status = ''done''', key_from => 'job'$$),
    '%the key job is not unique without step%', 'a part of the primary key'
);
select throws_like(
    pg_temp.watch('heap', $$done_when => 'status = ''done'''$$), '%several rows have the same value of the key id',
    'a key that rows share'
);
select throws_like(
    pg_temp.watch('steps', $$done_when => 'status = ''done''', key_from => 'concat(job, step, STATUS)'$$),
    '%changes when a row is retried%', 'a key that holds the status'
);
select throws_like(
    pg_temp.watch('steps', $$deleted_means => 'lost'$$), '%nothing says when a retry has succeeded',
    'no way to see a success'
);
select is_empty($$ select from mend.queues where queue <> 'mend.alerts' $$, 'a refusal leaves nothing behind');
select lives_ok(pg_temp.watch('steps', 'retry => false'), 'a table that is only observed needs no success');
select lives_ok(
    pg_temp.watch('steps', $$retry => true, deleted_means => 'done'$$), 'nor does one whose successes are deleted'
);

create domain job_status as text default 'queued';
create table by_default (id integer primary key, status varchar(20) default 'queued');
create table by_domain (id integer primary key, status job_status);
create table by_check (id integer primary key, status text check (status in ('queued', 'failed', 'completed')));
create table by_ban (id integer primary key, status text check (status <> 'pending'));
select throws_like($$ select mend.attach('a', 'by_default') $$, '%a new row is ''queued''%', 'another default');
select throws_like($$ select mend.attach('a', 'by_domain') $$, '%a new row is ''queued''%', 'that of a domain');
select throws_like($$ select mend.attach('a', 'by_check') $$, 'bad retry_status: ''pending''%', 'a list without it');
select throws_like($$ select mend.attach('a', 'by_ban') $$, '%forbids the retry status pending', 'a ban on it');
select throws_like(
    $$ select mend.attach('a', 'steps', key_column => 'job') $$, '%not unique without step%', 'attach checks its key'
);
select lives_ok($$ select mend.attach('a', 'by_default', retry_status => 'pending') $$, 'a status that is given holds');
select is(pg_temp.problem(), null, 'and passes health');

-- This is what an earlier release could store.
update mend._watch set deleted_means = null;
insert into steps values (1, 1, 'failed');
select alike(pg_temp.problem(), 'steps: nothing says when a retry has succeeded%', 'a stored setup fails health');
select test.poll('3 min');
select is((select status from steps), 'new', 'and goes on');
select mend.watch('steps', 'steps', done_when => $$status = 'done'$$);
select is(pg_temp.problem(), null, 'until it is put right');

update mend._watch set key_from = 'job';
select alike(pg_temp.problem(), 'steps: the key job is not unique%', 'so does a stored key that is not unique');
update mend._watch set key_from = 'job, step, status';
select alike(pg_temp.problem(), 'steps: the key % changes when a row is retried%', 'or that holds the status');
select mend.detach('steps');
update mend._read_state set is_retry_status_assumed = true;
select alike(pg_temp.problem(), 'a: a new row is ''queued''%', 'and a stored default status');

select * from finish();
rollback;
