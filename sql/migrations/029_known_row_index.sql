-- The condition is always true, and keeps the index from every statement that does not name seen_as. While the table's
-- statistics said that it was empty, a lookup by key could choose this index, and read all the entries of its queue.
drop index mend._known_row_seen;
create index _known_row_seen on mend._known_row (queue_id, seen_as, left_at) where seen_as is not null;
