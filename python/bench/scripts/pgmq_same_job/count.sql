-- Messages completed, and the failures recorded for them.
select count(distinct a.msg_id), count(f.msg_id)
from pgmq.a_bench a
left join failures f on a.msg_id = f.msg_id;
