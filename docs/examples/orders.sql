create table stock (item text primary key, available integer check (available >= 0));
insert into stock values ('kettle', 10);

select mend.create_queue('orders', owner => 'shop', lease => '30 seconds');
select mend.create_queue('orders.restock');
select mend.create_queue('orders.refund');
select mend.create_queue('orders.recall');

select mend.set_compensation('orders', 'reserve', 'orders.restock');
select mend.set_compensation('orders', 'charge', 'orders.refund');
select mend.set_compensation('orders', 'ship', 'orders.recall');
