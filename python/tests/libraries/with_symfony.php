<?php
// An application of Symfony Messenger. test_libraries.py explains the commands, which follow the name of a format.
use Doctrine\DBAL\DriverManager;
use Symfony\Component\DependencyInjection\ServiceLocator;
use Symfony\Component\EventDispatcher\EventDispatcher;
use Symfony\Component\Messenger;
use Symfony\Component\Messenger\Bridge\Doctrine\Transport;
use Symfony\Component\Messenger\EventListener;
use Symfony\Component\Messenger\Transport\Serialization;
use Symfony\Component\PropertyInfo\Extractor\ReflectionExtractor;
use Symfony\Component\Serializer;

require 'Doctrine/DBAL/autoload.php';
$components = 'DependencyInjection ErrorHandler EventDispatcher Messenger Messenger/Bridge/Doctrine Serializer';
foreach (explode(' ', "$components PropertyAccess") as $component) {
    require_once "Symfony/Component/$component/autoload.php";
}

class Send
{
    public function __construct(public string $name, public string $attachment)
    {
    }
}

[, $format, $command] = $argv;
$database = DriverManager::getConnection(
    ['driver' => 'pdo_pgsql', 'dbname' => getenv('PGDATABASE'), 'user' => getenv('PGUSER')],
);
$serializer = $format !== 'json' ? new Serialization\PhpSerializer() : new Serialization\Serializer(
    new Serializer\Serializer(
        [
            new Serialization\Normalizer\FlattenExceptionNormalizer(),
            new Serializer\Normalizer\DateTimeNormalizer(),
            new Serializer\Normalizer\ArrayDenormalizer(),
            new Serializer\Normalizer\ObjectNormalizer(null, null, null, new ReflectionExtractor()),
        ],
        [new Serializer\Encoder\JsonEncoder()],
    ),
);
[$async, $failed] = array_map(
    fn ($queue) => new Transport\DoctrineTransport(
        new Transport\Connection(['queue_name' => $queue], $database),
        $serializer,
    ),
    ['default', 'failed'],
);

if ($command === 'install') {
    $async->setup();
}
foreach (array_slice($argv, 3) as $name) {
    // A byte that is not UTF-8 makes Messenger store the message in base64.
    $async->send(new Messenger\Envelope(new Send($name, $format === 'base64' ? "\xff" : 'é')));
}
if ($command === 'work') {
    $send = function (Send $message) use ($database) {
        if ($error = $database->fetchOne('select public.run(?)', [$message->name])) {
            throw new RuntimeException($error);
        }
    };
    $handlers = new Messenger\Handler\HandlersLocator([Send::class => [$send]]);
    $bus = new Messenger\MessageBus([new Messenger\Middleware\HandleMessageMiddleware($handlers)]);
    $forAsync = fn ($service) => new ServiceLocator(['async' => fn () => $service]);
    $oneRetry = $forAsync(new Messenger\Retry\MultiplierRetryStrategy(1, 0));
    $events = new EventDispatcher();
    $events->addSubscriber(new EventListener\AddErrorDetailsStampListener());
    $events->addSubscriber(new EventListener\SendFailedMessageForRetryListener($forAsync($async), $oneRetry));
    $events->addSubscriber(new EventListener\SendFailedMessageToFailureTransportListener($forAsync($failed)));
    (new Messenger\Worker(['async' => $async], $bus, $events))->run(['sleep' => 100000]);
}
