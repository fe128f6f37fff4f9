# Tests for the demo table. Run them with: tagwright test examples/rules.test.yaml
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

  - name: a production instance's volume is backed up from its launch
    payload: ../events/instance-launched.json
    expect:
      vol-0a1b2c3d4e5f60718: {tags: {Backup: true, Team: maps, Owner: engineer@example.com}}

  - name: a volume keeps its backup when its instance leaves production
    given:
      resources:
        ec2:instance:
          i-0b000000000000001: {tags: {Environment: test, Team: web}}
        ec2:volume:
          vol-0b000000000000001: {parent: i-0b000000000000001, tags: {Backup: true}}
    payload: {resources: [vol-0b000000000000001]}
    expect:
      vol-0b000000000000001: {tags: {Backup: true, Team: web}}
