# A tagwright rules table. For completion in an editor, run `tagwright schema > rules.schema.json`.
# yaml-language-server: $schema=rules.schema.json
#
# As it stands, this table deletes no object, overwrites no tag and leaves alone any bucket
# that has lifecycle rules of its own. See what it would do: tagwright plan --rules FILE
version: 1

# Buckets that AWS and its tools make for themselves are never even read.
ignore:
  buckets:
    - "aws-*"
    - "amazon-*"
    - "amplify-*"
    - "cdk-*"
    - "cf-templates-*"
    - "codepipeline-*"
    - "config-bucket-*"
    - "do-not-delete-*"
    - "elasticbeanstalk-*"
    - "sagemaker-*"

buckets:
  # Records who created each new bucket. `tagwright doctor` prints the block that keeps Terraform
  # from removing it.
  - name: creator
    exclude: &cloudformation {tags: {"aws:cloudformation:stack-id": "*"}}
    tags_if_missing: {CreatedBy: "${creator}"}

  # Unfinished uploads are invisible and billed. Two tools cannot share one bucket's lifecycle, so
  # this goes only where no one else has rules.
  - name: tidy-uploads
    match: {other_lifecycle_rules: false}
    exclude: *cloudformation
    lifecycle: {id: abort-uploads, abort_incomplete_multipart_upload_days: 7}

# A section that is absent is not managed at all. Remove the # signs to start one.

# The function needs a stack with Reach=ec2 for these.
# resources:
#   - name: disks-follow-their-machine
#     types: ec2:volume
#     tags_if_missing: {Team: "${parent.tags.Team}"}

# managed_instances:
#   - name: host-names
#     tags: {Host: "${computer_name}"}

# snapshot_policies:
#   - name: daily
#     resource_type: VOLUME
#     target_tags: {Backup: [true, True, TRUE]}
#     schedule:
#       - name: two weeks
#         create_rule: {interval: 24, times: ["03:00"]}
#         retain_rule: {count: 14}
