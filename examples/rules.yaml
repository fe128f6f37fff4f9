# The demo table. Try it with: tagwright invoke --demo events/*.json
version: 1

ignore:
  buckets: ["cf-templates-*", "aws-sam-cli-managed-*"]

# Tag rules for any resource type. Volumes get tags based on their instance, and the snapshot policy below uses them.
resources:
  - name: who-launched-it
    types: [ec2:instance, ec2:volume]
    tags_if_missing: {Owner: "${creator}"}

  - name: disks-follow-their-machine
    types: ec2:volume
    tags: {Team: "${parent.tags.Team}"}

  - name: back-up-production
    types: ec2:volume
    match: {parent: {tags: {Environment: production}}}
    tags: {Backup: true}
    require_backup: {within_hours: 26}

  # `require_tags` changes nothing. List the resources that fail it with: tagwright audit --demo
  - name: standard
    types: [ec2:instance, ec2:volume, s3:bucket]
    require_tags: {Owner: "*", Team: "*"}

# Bucket rules. Each lifecycle rule is written once here, and applied to every bucket that matches.
buckets:
  - name: owner
    tags_if_missing: {Owner: "${creator}"}

  - name: tidy-uploads
    match: {other_lifecycle_rules: false} # skip buckets that have lifecycle rules from another tool, such as Terraform
    lifecycle: {id: abort-uploads, abort_incomplete_multipart_upload_days: 7}

  - name: logs
    match: {name: {regex: "(?P<team>[a-z]+)-logs-.*"}}
    exclude: {tags: {LegalHold: "*"}}
    tags: {DataClass: logs, Team: "${captures.team}"}
    remove_tags: [dataclass]
    lifecycle:
      - id: log
        prefix: log/
        transition:
          - {days: 30, storage_class: STANDARD_IA}
          - {days: 60, storage_class: GLACIER}
        expiration: {days: 90}
        expire_existing: {buckets: "web-logs-*", min_days: 90, covers: {prefix: log/}}

# Tags for SSM hybrid nodes, matched by activation. You can change the tags here without creating a new activation.
managed_instances:
  - name: on-premises
    match: {activation_id: 11111111-2222-4333-8444-555555555555}
    tags: {Host: "${computer_name}", Location: warehouse, On-Premise: true}

# One snapshot policy for several values of a tag.
snapshot_policies:
  - name: daily
    resource_type: VOLUME
    target_tags: {Name: [MyName1, MyName2], Backup: [TRUE, true, True]}
    schedule:
      - name: two weeks
        create_rule: {interval: 24, interval_unit: HOURS, times: ["23:45"]}
        retain_rule: {count: 14}
        tags_to_add: {SnapshotCreator: DLM}
