# Wrong on purpose, to show what `tagwright validate` says.
version: 1
buckets:
  - name: logs
    tags: {Purpose: "logs, metrics"}
    lifecycle:
      - id: log
        expiration: {days: 90}
