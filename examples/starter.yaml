# A tagwright rules table. For completion in an editor, run `tagwright schema > rules.schema.json`.
# yaml-language-server: $schema=rules.schema.json
#
# As it stands, this table deletes no object, overwrites no tag and leaves alone any bucket
# that has lifecycle rules of its own. See what it would do: tagwright plan --rules FILE
version: 1
# The edition of the list of types that a glob in `resources` selects from. An upgrade never widens it.
catalogue: 2

# tagwright never reads or changes these buckets, which AWS and its tools create for their own use.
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
  # Records who created each new bucket. If you use Terraform, run `tagwright doctor`. It prints the
  # Terraform block that stops Terraform from removing this tag.
  - name: creator
    exclude: &cloudformation {tags: {"aws:cloudformation:stack-id": "*"}}
    tags_if_missing: {CreatedBy: "${creator}"}

  # S3 bills for incomplete multipart uploads, which a bucket's listing does not show. This rule deletes them.
  # It skips buckets that have other lifecycle rules, because two tools would overwrite each other's rules.
  - name: tidy-uploads
    match: {other_lifecycle_rules: false}
    exclude: *cloudformation
    lifecycle: {id: abort-uploads, abort_incomplete_multipart_upload_days: 7}

# tagwright manages only the sections that are present. To use a section below, remove its # signs.

# For the Lambda function to apply this section, deploy the stack with Reach=ec2.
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
