<?php
// Answers Orderwatch's question and follows its events. ../README.md has the tables.

const MOVES = [ // type => [from, to, stock given back for each unit]
    'order.close_proposed' => ['unpaid', 'cancelled', 1],
    'order.closed' => ['unpaid', 'cancelled', 1], // a forced close asks nothing first
    'order.reopened' => ['cancelled', 'unpaid', -1],
    'order.paid' => ['unpaid', 'paid', 0],
];
const ANSWERS = ['cancelled' => 'closed', 'paid' => 'paid', 'shipped' => 'paid'];

function is_signed(string $body): bool {
    $key = base64_decode(substr(getenv('WEBHOOK_SECRET'), strlen('whsec_')));
    [$id, $time] = [$_SERVER['HTTP_WEBHOOK_ID'] ?? '', $_SERVER['HTTP_WEBHOOK_TIMESTAMP'] ?? ''];
    $right = 'v1,' . base64_encode(hash_hmac('sha256', "$id.$time.$body", $key, true));
    $given = explode(' ', $_SERVER['HTTP_WEBHOOK_SIGNATURE'] ?? ''); // two while the secret is rotated
    return $key && abs(time() - (int) $time) <= 300 && array_filter($given, fn ($it) => hash_equals($right, $it));
}

function reply(int $status, ?string $state = null): never {
    header('Content-Type: application/json', true, $status);
    exit($state ? json_encode(['state' => $state]) : '');
}

$body = file_get_contents('php://input');
if (!is_signed($body)) reply(401);
$event = json_decode($body, flags: JSON_THROW_ON_ERROR);
[$from, $to, $back] = MOVES[$event->type] ?? reply(204);
[$number, $version] = [$event->data->number, $event->data->version];
$asked = $event->type === 'order.close_proposed';

$db = new PDO(getenv('SHOP_DATABASE'));
$db->beginTransaction();
// This one statement settles the race with a payment. The version keeps out what is late or repeated.
$move = $db->prepare('UPDATE orders SET status = ? WHERE number = ? AND status = ? AND version <= ?');
$move->execute([$to, $number, $from, $asked ? $version : $version - 1]);
$db->prepare('UPDATE orders SET version = ? WHERE number = ? AND version < ?')->execute([$version, $number, $version]);
$read = $db->prepare('SELECT status, sku, quantity FROM orders WHERE number = ?');
$read->execute([$number]);
$order = $read->fetchObject();
if ($move->rowCount()) {
    $db->prepare('UPDATE stock SET units = units + ? WHERE sku = ?')->execute([$back * $order->quantity, $order->sku]);
}
$db->commit();

if (!$asked) reply(204);
$state = $order ? ANSWERS[$order->status] ?? null : 'closed';
reply($state ? 200 : 409, $state); // with no answer, Orderwatch keeps the order open and asks again
