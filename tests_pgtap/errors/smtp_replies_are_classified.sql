begin;
select plan(20);

create temporary table sample (class text, message text);
insert into sample values
('transient', '550 5.2.1 Mailbox unavailable. Try again later'),
('transient', '550 5.1.1 Lookup failed, please retry'),
('transient', '550 5.2.1 The user you are trying to contact is receiving mail at a rate that prevents delivery'),
('transient', '554 5.4.7 Message delivery time ran out'),
('unknown', '552 5.2.2 The email account that you tried to reach is over quota'),
('unknown', 'Recipient refused: mailbox over quota'),
('unknown', '550 5.7.26 This mail fails the domain''s DMARC policy'),
('permanent', '550 5.4.1 Recipient address rejected: Access denied'),
('transient', '421 4.3.2 Service not available, closing transmission channel'),
('transient', '(451, b''4.7.1 Greylisted, please come back later'')'),
('transient', '452 4.2.2 The email account that you tried to reach is over quota'),
('transient', '450 4.1.1 <bo@shop.test>: Recipient address rejected: unverified address'),
('rate_limited', '421-4.7.28 Our system has detected an unusual rate of unsolicited mail'),
('auth', '(535, b''5.7.8 Username and Password not accepted'')'),
('auth', '530 5.7.0 Must issue a STARTTLS command first'),
('quota', '550 5.4.5 Daily user sending limit exceeded'),
('permanent', '{''bo@shop.test'': (550, b''5.1.1 The account that you tried to reach does not exist'')}'),
('permanent', '550-5.1.1 No such mailbox. Please try again with another address'),
('permanent', '552 5.3.4 Message size exceeds fixed maximum message size'),
('permanent', '550 5.1.1 <timeout@shop.test>: Recipient address rejected: User unknown');

select is(coalesce(rule.class, 'unknown'), sample.class, message)
from sample, mend._builtin_rule(message, null, null, null) as rule;

select * from finish();
rollback;
