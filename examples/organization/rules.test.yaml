# Tests for the multi-account table. Run them with: tagwright test examples/organization/rules.test.yaml
version: 1
rules: rules.yaml
account: ../account.yaml

tests:
  - name: each account's own cost centre, and backups only in production
    expect:
      vol-0a1b2c3d4e5f60718: {tags: {CostCentre: "1000"}, no_tags: [Backup]}
      vol-0b2c3d4e5f6071829: {tags: {CostCentre: "1060", Backup: "true"}}
      444455556666/eu-north-1/daily: {targets: [Backup=true]}

  - name: a sandbox is left alone
    given:
      places:
        777788889999/eu-north-1:
          buckets: {toys: {}}
    payload: {buckets: [toys], account_id: "777788889999"}
    expect:
      toys: {status: skipped, no_tags: [CostCentre]}
