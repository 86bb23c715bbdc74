# Prometheus alert rules. Instances report the same figures from the database, so most rules take the max.
groups:
  - name: orderwatch
    rules:
      - alert: OrderwatchDown
        expr: absent(up{job="orderwatch"} == 1)
        for: 1m
        labels: { severity: page }
        annotations:
          summary: No instance answers, or the database is down. No order is taken or closed.

      - alert: OrderwatchInstanceDown
        expr: up{job="orderwatch"} == 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: OrderwatchClosingIsBehind
        expr: max by (job) (orderwatch_closing_lag_seconds) > 30
        for: 2m
        labels: { severity: page }
        annotations:
          summary: Closing is {{ $value | humanizeDuration }} behind. Look at the database's load and the logs.

      - alert: OrderwatchOrdersQueueForAProvider
        expr: max by (job, account, limit) (orderwatch_backlog_remaining_seconds) > 30
        for: 1m
        labels: { severity: ticket }
        annotations:
          summary: Orders will queue for {{ $value | humanizeDuration }} more. The limit is providers.{{ $labels.account }}.{{ $labels.limit }}.

      - alert: OrderwatchOrdersQueueForTheShop
        expr: max by (job, limit) (orderwatch_shop_backlog_remaining_seconds) > 30
        for: 1m
        labels: { severity: ticket }
        annotations:
          summary: Orders will queue for {{ $value | humanizeDuration }} more. The limit is shop.{{ $labels.limit }}.

      - alert: OrderwatchClosesAreLate
        expr: histogram_quantile(0.99, max by (job, le) (rate(orderwatch_close_lateness_seconds_bucket[10m]))) > 10
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: Over 1% of closes are more than 10 s late. A provider may be slow, or its rate too low.

      - alert: OrderwatchProviderIsFailing
        expr: |
          max by (job, account) (rate(orderwatch_provider_calls_total{outcome="failed"}[5m]))
          > max by (job, account) (rate(orderwatch_provider_calls_total{outcome="answered"}[5m]))
        for: 5m
        labels: { severity: page }
        annotations:
          summary: Most calls to {{ $labels.account }} fail, so its orders cannot close.

      - alert: OrderwatchCasesAreWaiting
        expr: max by (job, reason) (orderwatch_open_cases{reason!="on_hold"}) > 0
        for: 1h
        labels: { severity: ticket }
        annotations:
          summary: The stuck queue has held {{ $labels.reason }} cases for an hour.

      - alert: OrderwatchWebhooksAreFailing
        expr: max by (job, endpoint) (orderwatch_webhook_failing) == 1 or max by (job, endpoint) (orderwatch_webhook_backlog) > 10000
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: Webhook endpoint {{ $labels.endpoint }} is failing or far behind.

      - alert: OrderwatchRedisIsDown
        expr: orderwatch_redis_up == 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.instance }} cannot reach Redis. Orders still close, up to a second late."

      - alert: OrderwatchExpiryEventsAreMissing
        expr: orderwatch_redis_expiry_events == 0 and orderwatch_redis_up == 1
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: Redis announces no expired keys to {{ $labels.instance }}. Run orderwatch doctor.
