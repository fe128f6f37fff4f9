# A deliberate mistake, which the demo pushes over rules.yaml. The author meant `tags_if_missing`, on one bucket.
# See the damage with `tagwright log --demo --at 2`, and fix it with `tagwright undo --demo 2`.
version: 1

buckets:
  - name: owner
    match: {name: "*-logs-*"}
    tags: {Owner: platfrom}
