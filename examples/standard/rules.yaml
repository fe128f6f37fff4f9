# A tag standard that requires four tags on every resource type: Owner, Team, Environment and CostCentre.
# Try it with: tagwright audit --rules examples/standard/rules.yaml --offline examples/account.yaml
version: 1

resources:
  - name: one-spelling
    types: "*"
    rename_tags:
      - {from: [env, stage], to: Environment}
      - {from: [squad], to: Team}
      - {from: [contact], to: Owner}
      - {from: [CostCenter, cost-centre, cost_centre], to: CostCentre}
    rename_values:
      - {tag: Environment, from: [prod, prd, live], to: production}
      - {tag: Environment, from: [stage, stg], to: staging}
      - {tag: Environment, from: [dev], to: development}

  - name: parts-follow-their-machine
    types: [ec2:volume, ec2:network-interface, ec2:elastic-ip, ec2:snapshot]
    tags_if_missing:
      Team: "${parent.tags.Team}"
      Environment: "${parent.tags.Environment}"

  - name: standard
    types: "*"
    tags_if_missing: {Owner: "${creator}"}
    tags: {CostCentre: "${tags.Team | lower | lookup('cost_centres')}"}
    require_tags:
      Owner: "?*"
      Team: "?*"
      Environment: [production, staging, development]
      CostCentre: {regex: "[0-9]{4}"}

  - name: back-up-production
    types: ec2:volume
    match: {tags: {Environment: production}}
    tags: {Backup: daily}
    require_backup: {within_hours: 26}

snapshot_policies:
  - name: daily
    resource_type: VOLUME
    target_tags: {Backup: daily}
    schedule: {name: two weeks, create_rule: {interval: 24, times: ["03:00"]}, retain_rule: {count: 14}}

lookups:
  cost_centres:
    accounts: "1001"
    ads: "1002"
    analytics: "1003"
    api: "1004"
    archive: "1005"
    auth: "1006"
    billing: "1007"
    build: "1008"
    catalogue: "1009"
    checkout: "1010"
    cloud: "1011"
    compliance: "1012"
    content: "1013"
    crm: "1014"
    data: "1015"
    delivery: "1016"
    design: "1017"
    devices: "1018"
    docs: "1019"
    edge: "1020"
    email: "1021"
    events: "1022"
    finance: "1023"
    fraud: "1024"
    gateway: "1025"
    growth: "1026"
    identity: "1027"
    infra: "1028"
    ingest: "1029"
    inventory: "1030"
    labs: "1031"
    ledger: "1032"
    legal: "1033"
    logistics: "1034"
    maps: "1035"
    media: "1036"
    messaging: "1037"
    ml: "1038"
    mobile: "1039"
    network: "1040"
    onboarding: "1041"
    orders: "1042"
    partners: "1043"
    payments: "1044"
    people: "1045"
    platform: "1046"
    pricing: "1047"
    privacy: "1048"
    quality: "1049"
    reports: "1050"
    research: "1051"
    retail: "1052"
    risk: "1053"
    sales: "1054"
    search: "1055"
    security: "1056"
    storage: "1057"
    support: "1058"
    video: "1059"
    web: "1060"
