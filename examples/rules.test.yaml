# Expectations of the demo table. Run them with: tagwright test examples/rules.test.yaml
version: 1
rules: rules.yaml
account: account.yaml

tests:
  - name: old logs expire only where the table consents
    expect:
      web-logs-prod: {status: changed, lifecycle: [abort-uploads, log], deletes_data: true}
      billing-logs-2019: {status: held, lifecycle: [abort-uploads]}

  - name: a legal hold keeps a bucket out of the logs rule
    given:
      buckets:
        shop-logs-2024: {tags: {LegalHold: case-7}, contents: fresh}
    payload: {buckets: [shop-logs-2024]}
    expect:
      shop-logs-2024: {no_tags: [DataClass], deletes_data: false}

  - name: a new bucket records its creator
    payload: ../events/bucket-created.json
    expect:
      maps-logs-dev: {tags: {Owner: engineer@example.com, Team: maps}}
