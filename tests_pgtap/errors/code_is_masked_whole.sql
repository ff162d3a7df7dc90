-- Half of an expression would mislead whoever reads a trace, or be the secret itself.
begin;
select no_plan();

select is(mend.mask(e'Trace\n    ' || line || e'\nKeyError'), e'Trace\n    ' || shown || e'\nKeyError', line)
from (
    values
    ('secret = task.payload["x"]', 'secret = ***'),
    ('self.password = os.environ.get("PW", "hunter2")', 'self.password = ***'),
    ('const token = await vault.read(path) || "hunter2";', 'const token = ***'),
    ('db_password = "hun" + "ter2"', 'db_password = ***'),
    ('connect(host, password=config["db"]["pw"] )', 'connect(host, password=*** )'),
    ('login(token=read("a", or_else("hunter2")) )', 'login(token=*** )'),
    ('login(password=f"{a} hunter2")', 'login(password=***)'),
    ('if token == tokens["x"]:', 'if token == tokens["x"]:'),
    ('cache_key = keys["x"]', 'cache_key = keys["x"]')
) as m (code, shown), unnest(array[code, shown]) as line;

select is(mend.mask('password=a[1 gave HTTP 503'), 'password=*** gave HTTP 503', 'an open bracket hides no more');

select * from finish();
rollback;
