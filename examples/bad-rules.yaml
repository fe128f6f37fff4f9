# A slip: this was meant to be `tags_if_missing`, and for one bucket. The demo pushes it over rules.yaml.
# See the harm with `tagwright log --demo --at 2`, and put it right with `tagwright undo --demo 2`.
version: 1

buckets:
  - name: owner
    match: {name: "*-logs-*"}
    tags: {Owner: platfrom}
