<?php
// Failing PHP jobs, run by record.py.
require 'GuzzleHttp/autoload.php';

function record(string $header, callable $job): void
{
    echo "@@ $header\n";
    try {
        $job();
    } catch (Throwable $error) {
        echo "$error\n";
    }
}

function get(string $server): void
{
    (new GuzzleHttp\Client(['timeout' => 1]))->get(getenv("URL_$server") . '/orders/' . getenv('ID'));
}

function throttle(string $reason, int $seconds): void
{
}

record('gateway timeout GuzzleHttp\Exception\ServerException', fn () => get('GATEWAY'));
record('wrapped_busy rate_limited GuzzleHttp\Exception\ClientException', function () {
    try {
        get('BUSY');
    } catch (Exception $error) {
        throw new RuntimeException('Could not sync order ' . getenv('ID'), 0, $error);
    }
});
record('not_null permanent PDOException', function () {
    (new PDO('pgsql:'))->prepare('insert into customers values (null, ?, ?)')
        ->execute([getenv('EMAIL'), 'asked why the upload timed out']);
});
record('bug_in_cleanup_after_not_found unknown Error', function () {
    $span = null;
    try {
        get('MISSING');
    } finally {
        $span->finish();
    }
});
echo "@@ uncaught_type_bug unknown TypeError\n";
throttle('rate limit', null);
