# Tests for the tag standard. Run them with: tagwright test examples/standard/rules.test.yaml
version: 1
rules: rules.yaml
account: ../account.yaml

tests:
  - name: old spellings become the standard, and the team gives the cost centre
    given:
      buckets:
        shop-assets: {tags: {ENV: Prod, squad: Web, owner: web@example.com}}
    expect:
      shop-assets:
        tags: {Environment: production, Team: Web, Owner: web@example.com, CostCentre: "1060"}
        no_tags: [ENV, squad, owner]
        findings: []

  - name: values that disagree are left to people
    given:
      resources:
        sqs:
          orders: {tags: {env: dev, Environment: production, Team: orders, Owner: orders@example.com}}
    expect:
      orders:
        tags: {env: dev, Environment: production}
        findings: [{problem: conflict, key: Environment}]

  - name: an unknown team gets no cost centre
    given:
      buckets:
        scratch: {tags: {Team: wbe, Environment: lab}}
    expect:
      scratch:
        no_tags: [CostCentre]
        findings:
          - {problem: missing, key: Owner}
          - {problem: missing, key: CostCentre}
          - {problem: wrong_value, key: Environment}

  - name: a production volume comes under the policy, which is no backup until it has made one
    given:
      captured_at: 2026-12-01T12:00:00Z
      resources:
        ec2:instance:
          i-0c000000000000001: {tags: {stage: prd, Team: maps}}
        ec2:volume:
          vol-0c000000000000001: &new {parent: i-0c000000000000001, tags: {Owner: maps}, since: 2026-12-01T09:00:00Z}
          vol-0c000000000000002: {<<: *new, since: 2026-06-01T09:00:00Z}
          vol-0c000000000000003: {<<: *new, since: 2026-06-01T09:00:00Z}
        ec2:snapshot:
          snap-0c000000000000003: {parent: vol-0c000000000000003, since: 2026-12-01T03:00:00Z}
    expect:
      vol-0c000000000000001: {tags: {Backup: daily, CostCentre: "1035"}, findings: []}
      vol-0c000000000000002: {tags: {Backup: daily}, findings: [{problem: no_backup}]}
      vol-0c000000000000003: {findings: []}
      daily: {targets: [Backup=daily], retention: {two weeks: {count: 14}}}
