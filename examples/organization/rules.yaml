# One table for many accounts. Try it with: tagwright plan --demo --rules examples/organization/rules.yaml
version: 1

accounts:
  regions: [eu-north-1]
  match: {ou: [/Infrastructure, "/Workloads/*"]}
  exclude: {account_tags: {Sandbox: true}}

resources:
  - name: cost-centre-of-the-account
    types: [ec2:volume, s3:bucket]
    tags: {CostCentre: "${account_tags.CostCentre}"}
  - name: back-up-production
    types: ec2:volume
    match: {ou: /Workloads/Prod}
    tags: {Backup: true}

snapshot_policies:
  - name: daily
    match: {ou: /Workloads/Prod}
    resource_type: VOLUME
    target_tags: {Backup: true}
    schedule:
      - name: two weeks
        create_rule: {interval: 24, interval_unit: HOURS, times: ["23:45"]}
        retain_rule: {count: 14}
