# This table is wrong on purpose, to show the errors that `tagwright validate` prints.
version: 1
buckets:
  - name: logs
    tags: {Purpose: "logs, metrics"}
    lifecycle:
      - id: log
        expiration: {days: 90}
