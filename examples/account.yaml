# The demo account. Every name in it is made up.
version: 1
account_id: "111122223333"
region: eu-north-1
captured_at: 2026-12-01T09:35:00Z
dlm_role_arn: arn:aws:iam::111122223333:role/tagwright-dlm

buckets:
  # Holds old objects, and the table consents to expiring them.
  web-logs-prod:
    tags: {Owner: web, dataclass: log}
    contents: old
  # Holds old objects, and no consent covers it: its expiry is held.
  billing-logs-2019:
    tags: {Owner: billing}
    contents: old
  audit-logs-court:
    tags: {Owner: legal, Team: legal, LegalHold: case-12}
    contents: old
  # Someone else manages its lifecycle.
  terraform-state:
    tags: {Owner: platform, team: platform}
    versioning: enabled
    lifecycle:
      - {ID: old-state, Status: Enabled, Filter: {}, NoncurrentVersionExpiration: {NoncurrentDays: 365}}
  cf-templates-1a2b3c-eu-north-1: {}

resources:
  ec2:instance:
    # Just launched: events/instance-launched.json tells of it.
    i-0a1b2c3d4e5f60718:
      tags: {Team: maps, Environment: production}
      instance_type: m7g.large
  ec2:volume:
    # Its root volume, which has no tag yet and so no backup.
    vol-0a1b2c3d4e5f60718: {parent: i-0a1b2c3d4e5f60718, volume_type: gp3, since: 2026-12-01T09:30:00Z}

activations:
  11111111-2222-4333-8444-555555555555: {name: warehouse, description: Servers in the warehouse}

managed_instances:
  mi-0123456789abcdef0:
    facts:
      activation_id: 11111111-2222-4333-8444-555555555555
      computer_name: scanner-1.example.org
      platform_type: Linux
  # Still has the tag that its activation gave it.
  mi-0fedcba9876543210:
    tags: {Location: old-office}
    facts:
      activation_id: 11111111-2222-4333-8444-555555555555
      computer_name: scanner-2.example.org
      platform_type: Linux

# Only a table with `accounts` looks at the rest: see organization/rules.yaml.
organization:
  "111122223333": {name: platform, ou: /Infrastructure, tags: {CostCentre: "1000"}}
  "444455556666": {name: shop-prod, ou: /Workloads/Prod, tags: {CostCentre: "1060"}}
  "777788889999": {name: play, ou: /Workloads/Dev, tags: {Sandbox: "true"}}

places:
  444455556666/eu-north-1:
    dlm_role_arn: arn:aws:iam::444455556666:role/tagwright-dlm
    buckets:
      shop-orders: {}
    resources:
      ec2:volume:
        vol-0b2c3d4e5f6071829: {volume_type: gp3}
