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

  # Years of tags made by hand, for `tagwright survey --demo`. The demo table leaves these types alone.
  lambda:function:
    checkout-api: {tags: {Environment: production, Team: web, Owner: kim, CostCentre: "1060"}}
    checkout-api-staging: {tags: {Environment: staging, Team: web, Owner: kim, CostCentre: "1060"}}
    checkout-api-dev: {tags: {env: dev, Team: web, Owner: kim}}
    image-resizer: {tags: {env: prod, team: Web, Owner: unknown, cost-centre: "1060"}}
    order-mailer: {tags: {Env: PRD, Team: web, owner: sam}}
    route-planner: {tags: {Environment: production, Team: maps, Owner: robin, CostCentre: "1200"}}
    route-planner-staging: {tags: {Enviroment: staging, Team: maps, Owner: robin}}
    tile-renderer: {tags: {Environment: Production, Team: Maps, Owner: robin, "Cost Centre": "1200"}}
    tile-renderer-dev: {tags: {Environment: development, TEAM: maps, Owner: n/a}}
    nightly-export: {tags: {ENV: production, Team: data-platform, Owner: alex, CostCentre: "1400"}}
    schema-checker: {tags: {Environment: prodution, Team: Data Platform, Owner: ""}}
    fraud-scorer: {tags: {Environment: staging, env: production, Team: data-platform, Owner: alex}}
    test-function-2: {}
  rds:db:
    orders-db: {tags: {env: prod, Team: web, Owner: sam, CostCentre: "1060"}}
    orders-db-staging: {tags: {env: staging, Team: web, Owner: sam}}
    places: {tags: {env: prod, team: maps, Owner: unknown, cost-centre: "1200"}}
    reporting: {tags: {Environment: production, Team: data_platform, Owner: alex, CostCentre: "1400"}}
  dynamodb:table:
    carts: {tags: {Environment: production, Team: web, Owner: kim, CostCentre: "1060"}}
    sessions: {tags: {environment: prod, Team: web, Owner: Kim}}
    tile-index: {tags: {Environment: production, Team: maps, owner: robin}}
    import-test: {}
  logs:log-group:
    /aws/lambda/checkout-api: {tags: {Environment: production, Team: web}}
    /aws/lambda/route-planner: {tags: {Env: Prod, Team: maps}}
    /aws/lambda/nightly-export: {}

# An AWS Backup plan protects the resources that are tagged env=prod.
backup_selections:
  - SelectionName: production-databases
    ListOfTags: [{ConditionKey: env, ConditionValue: prod}]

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
