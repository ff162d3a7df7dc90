-- Which of a backlog's tasks should probe a circuit next. The head of a backlog may be all one org, or all buggy,
-- so orgs take turns, and tasks are taken from the start, the end, the middle, the quarters and so on, among those
-- that have failed least.
-- Every third has failed before, if any has, since only trying one again tells a bug from an outage.
create or replace function mend._choose_probes(circuit bigint, wanted integer, backlog bigint[]) returns bigint[]
language plpgsql stable as $$
declare
    sent constant integer := (select c.probes_sent from mend._circuit c where c.circuit_id = circuit);
    turn constant integer := sent - sent / 3;
    -- 0, 1, 1/2, 1/4, 3/4, 1/8...: the bits of the turn, read backwards.
    fraction constant float8 := case
        when turn < 2 then turn
        else reverse((turn - 1)::bit(24)::text)::bit(24)::integer / 2 ^ 24
    end;
begin
    return array(
        select r.task_id
        from (
            select s.task_id, s.tier, row_number() over peers - 1 as place, count(*) over (partition by s.tier) as size
            from (
                -- Failures that spent no attempt are the turns that an org has had.
                select t.task_id, array[
                    sum(t.failures - t.attempt) over (partition by t.org), sum(t.failures) over (partition by t.org),
                    case when sent % 3 = 2 and t.class is null then 2147483647 else t.failures end
                ] as tier
                from mend._task t
                where t.task_id = any (backlog) and t.state = 'waiting'
            ) s
            window peers as (partition by s.tier order by s.task_id)
        ) r
        order by r.tier, abs(r.place - fraction * (r.size - 1)), r.place
        limit wanted);
end;
$$;
