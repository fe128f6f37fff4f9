# The demo account. Every name in it is made up.
version: 1
account_id: "111122223333"
region: eu-north-1
captured_at: 2026-12-01T09:35:00Z
dlm_role_arn: arn:aws:iam::111122223333:role/tagwright-dlm

buckets:
  # This bucket holds old objects, and `expire_existing` in rules.yaml allows expiring them.
  web-logs-prod:
    tags: {Owner: web, dataclass: log}
    contents: old
  # This bucket holds old objects and is not in `expire_existing`, so tagwright holds back its expiry rule.
  billing-logs-2019:
    tags: {Owner: billing}
    contents: old
  audit-logs-court:
    tags: {Owner: legal, Team: legal, LegalHold: case-12}
    contents: old
  # Another tool manages this bucket's lifecycle rules.
  terraform-state:
    tags: {Owner: platform, team: platform}
    versioning: enabled
    lifecycle:
      - {ID: old-state, Status: Enabled, Filter: {}, NoncurrentVersionExpiration: {NoncurrentDays: 365}}
  cf-templates-1a2b3c-eu-north-1: {}

resources:
  ec2:instance:
    # This instance has just been launched. Its event is events/instance-launched.json.
    i-0a1b2c3d4e5f60718:
      tags: {Team: maps, Environment: production}
      instance_type: m7g.large
  ec2:volume:
    # The instance's root volume. It has no tags yet, so no snapshot policy backs it up.
    vol-0a1b2c3d4e5f60718: {parent: i-0a1b2c3d4e5f60718, volume_type: gp3, since: 2026-12-01T09:30:00Z}

activations:
  11111111-2222-4333-8444-555555555555: {name: warehouse, description: Servers in the warehouse}

managed_instances:
  mi-0123456789abcdef0:
    facts:
      activation_id: 11111111-2222-4333-8444-555555555555
      computer_name: scanner-1.example.org
      platform_type: Linux
  # This node still has the outdated tag that it got from its SSM activation.
  mi-0fedcba9876543210:
    tags: {Location: old-office}
    facts:
      activation_id: 11111111-2222-4333-8444-555555555555
      computer_name: scanner-2.example.org
      platform_type: Linux

# The rest of this file is used only by a rules table that has `accounts`, such as organization/rules.yaml.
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
