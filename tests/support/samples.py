"""Tables, payloads and resources that several test files start from."""

NODE = "mi-00000000000000001"
DATA, POLICIES = {"buckets": ["data"]}, {"snapshot_policies": True}
THEIRS = {"ID": "theirs", "Status": "Enabled", "Filter": {"Prefix": "raw/"}, "Expiration": {"Days": 400}}
EXPIRY = "buckets: [{name: a, lifecycle: {id: x, %s}}]"
DAILY = """
snapshot_policies:
  - name: daily
    resource_type: VOLUME
    target_tags: {Backup: [TRUE, true]}
    tags: {Team: storage}
    schedule:
      - name: nightly
        create_rule: {interval: 24}
        retain_rule: {count: 14}
"""
BASELINE = (
    "buckets: [{name: all, tags: {Env: prod}, lifecycle: {id: abort, abort_incomplete_multipart_upload_days: 7}}]\n"
)
NODES = "managed_instances: [{name: all, match: {platform_type: Linux}, tags: {Env: prod}}]\n"
