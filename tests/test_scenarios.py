"""Runs each scenario both through the function and the AWS SDK, and on the offline account."""

from support.programs import ACTIVATION, ROLE, event
from support.samples import DAILY, DATA, EXPIRY, NODE, POLICIES, THEIRS
from support.worlds import beyond_ministack, everywhere


@everywhere
def test_a_new_bucket_gets_its_tags_creator_and_rule(world):
    world.add_bucket("maps-logs")
    world.table("""
        buckets:
          - name: logs
            match: {name: {regex: "(?P<team>[a-z]+)-logs"}}
            tags: {Team: "${captures.team | upper}", Code: 010, City: Zürich}
            tags_if_missing: {Owner: "${creator}"}
            lifecycle:
              id: log
              prefix: log/
              transition: {days: 30, storage_class: glacier}
              expiration: {days: 90}""")
    assert world.converge(event("bucket-created", bucket="maps-logs")).statuses == ["changed"]
    assert world.tags("maps-logs") == {"Team": "MAPS", "Code": "010", "City": "Zürich", "Owner": "engineer@example.com"}
    assert world.lifecycle("maps-logs") == [
        {
            "ID": "tagwright:log",
            "Status": "Enabled",
            "Filter": {"Prefix": "log/"},
            "Expiration": {"Days": 90},
            "Transitions": [{"Days": 30, "StorageClass": "GLACIER"}],
        }
    ]


@everywhere
def test_pruning_takes_back_only_what_was_added(world):
    world.add_bucket("data", tags={"Env": "dev", "junk": "1"}, lifecycle=[THEIRS])
    world.table("""
        buckets:
          - name: a
            tags: {Env: prod, Cost Centre: 7}
            tags_if_missing: {Tier: low}
            remove_tags: junk
            lifecycle: {id: abort, abort_incomplete_multipart_upload_days: 7}""")
    world.converge(DATA)
    assert (world.tags("data"), len(world.lifecycle("data"))) == ({"Env": "prod", "Cost Centre": "7", "Tier": "low"}, 2)
    world.table("buckets: []")
    world.converge(DATA)
    assert (world.all_tags("data"), world.lifecycle("data")) == ({"Env": "prod", "Tier": "low"}, [THEIRS])


@everywhere
def test_a_sweep_reads_facts_and_respects_both_ways_of_ignoring(world):
    world.add_bucket("versioned", versioning="enabled")
    world.add_bucket("plain")
    world.add_bucket("listed", versioning="enabled")
    world.add_bucket("tagged", versioning="enabled", tags={"tagwright:ignore": "TRUE"})
    world.table("ignore: {buckets: list*}\nbuckets: [{name: a, match: {versioning: Enabled}, tags: {Env: prod}}]")
    statuses = {each["id"]: each["status"] for each in world.converge({"sweep": True}).body["resources"]}
    assert statuses == {"versioned": "changed", "plain": "unchanged", "listed": "skipped", "tagged": "skipped"}
    assert [name for name in statuses if "Env" in world.tags(name)] == ["versioned"]


@everywhere
def test_the_last_rule_is_removed_with_the_configuration(world):
    world.add_bucket("data")
    world.table(EXPIRY % "all_objects: true, noncurrent_version_expiration: {days: 9}")
    world.converge(DATA)
    assert world.rule("data", "tagwright:x")["NoncurrentVersionExpiration"] == {"NoncurrentDays": 9}
    world.table("managed_instances: []")
    assert world.converge(DATA).statuses == ["skipped"]
    world.table("buckets: []")
    assert (world.converge(DATA).statuses, world.lifecycle("data")) == (["changed"], [])


@everywhere
def test_an_invalid_table_or_a_dry_run_writes_nothing_and_a_missing_bucket_is_skipped(world):
    world.add_bucket("data")
    world.table("buckets: [{name: a, tags: {Env: prod}, lifecycle: {id: x, expiration: {days: 1}}}]")
    reply = world.invoke(DATA)
    assert not reply.ok and "/tagwright/rules:2:" in reply.text and "all_objects" in reply.text
    world.table("dry_run: true\nbuckets: [{name: a, tags: {Env: prod}}]")
    assert (world.invoke({"buckets": ["data", "absent"]}).statuses, world.all_tags("data")) == (
        ["changed", "skipped"],
        {},
    )


@everywhere
def test_a_dry_rule_leaves_its_keys_as_they_are_for_later_rules(world):
    world.add_bucket("data")
    rules = "buckets: [{name: a, %s tags: {Env: %s}}, {name: b, tags: {Stage: '${tags.Env}'}}]"
    world.table(rules % ("", "dev"))
    world.converge(DATA)
    for dry in ("dry_run: true,", "dry_run: true, match: {name: other},"):
        world.table(rules % (dry, "prod"))
        assert "rule a is a dry run" in world.converge(DATA).text
        assert world.tags("data") == {"Env": "dev", "Stage": "dev"}


@beyond_ministack
def test_a_node_waits_for_its_heartbeat_and_is_retagged_by_activation(world):
    rules = "managed_instances: [{name: a, tags: {Site: %s}}, {name: b, match: {platform_type: linux}, tags: {Host: '${computer_name}'}}]"
    world.table(rules % "north")
    world.add_node(NODE, tags={"Rack": "4"})
    assert world.converge(event("node-registered", node=NODE)).statuses == ["deferred"]
    assert world.tags(NODE) == {"Rack": "4", "Site": "north"}
    world.add_node(NODE, tags=world.all_tags(NODE), platform_type="Linux", computer_name="till (2)")
    world.table(rules % "south")
    assert world.converge({"activations": [ACTIVATION]}).statuses == ["changed"]
    assert world.tags(NODE) == {"Rack": "4", "Site": "south", "Host": "till _2_"}


@beyond_ministack
def test_a_policy_from_creation_to_deletion(world):
    def only_policy(table, status):
        world.table(table)
        assert world.converge(POLICIES).statuses == [status]
        (policy,) = world.policies()
        return policy, policy["PolicyDetails"]["Schedules"][0]

    policy, schedule = only_policy(DAILY, "changed")
    assert sorted(tag["Value"] for tag in policy["PolicyDetails"]["TargetTags"]) == ["TRUE", "true"]
    assert (policy["ExecutionRoleArn"], policy["Tags"]["tagwright:policy"], policy["Tags"]["Team"]) == (
        ROLE,
        "daily",
        "storage",
    )
    fewer = DAILY.replace("count: 14", "count: 7").replace("    tags: {Team: storage}\n", "")
    assert only_policy(fewer, "held")[1]["RetainRule"]["Count"] == 14
    policy, updated = only_policy(fewer + "        reduce_count_to: 7", "changed")
    assert (updated["RetainRule"]["Count"], updated["CreateRule"], policy["Tags"]) == (
        7,
        schedule["CreateRule"],
        {"tagwright:policy": "daily"},
    )
    assert only_policy("snapshot_policies: []", "held")[0]["State"] == "ENABLED"
    assert only_policy("snapshot_policies: {name: daily, state: disabled}", "changed")[0]["State"] == "DISABLED"
    world.table("snapshot_policies: {name: daily, state: absent}")
    assert (world.converge(POLICIES).statuses, world.policies()) == (["changed"], [])


@beyond_ministack
def test_a_change_that_dlm_cannot_make_says_what_to_do(world):
    world.table(DAILY)
    world.converge(POLICIES)
    for table in (DAILY.replace("VOLUME", "INSTANCE"), DAILY.replace("count: 14", "interval: 2, interval_unit: WEEKS")):
        world.table(table)
        reply = world.invoke(POLICIES)
        assert not reply.ok and "a new name" in reply.text
    narrower = DAILY.replace("nightly", "daily").replace("[TRUE, true]", "true")
    world.table(narrower)
    world.table(narrower + "\n" + world.converge(POLICIES).body["resources"][0]["notes"][0].split("`")[1])
    assert world.converge(POLICIES).text.count("abandons its snapshots") == 2


@beyond_ministack
def test_every_option_of_a_schedule_reaches_dlm(world):
    age = {"Interval": 2, "IntervalUnit": "WEEKS"}
    world.table("""
        x-age: &age {interval: 2, interval_unit: weeks}
        snapshot_policies:
          - name: volumes
            resource_type: VOLUME
            target_tags: {a: b}
            schedule:
              name: s
              create_rule: {cron_expression: "cron(0 3 1 * ? *)"}
              retain_rule: {count: 0}
              archive_rule: {archive_retain_rule: {retention_archive_tier: {count: 6}}}
              fast_restore_rule: {count: 1, availability_zones: eu-north-1a}
              share_rule: {target_accounts: 012345678901, unshare_interval: 2, unshare_interval_unit: WEEKS}
              cross_region_copy_rule: {target: eu-west-1, encrypted: true, retain_rule: *age}
          - name: images
            policy_type: IMAGE_MANAGEMENT
            target_tags: {c: d}
            parameters: {no_reboot: false}
            schedule:
              name: s
              create_rule: {interval: 12}
              retain_rule: *age
              deprecate_rule: *age
              variable_tags: {source: $(instance-id)}
              cross_region_copy_rule: {target: eu-west-1, encrypted: false, retain_rule: *age, deprecate_rule: *age}""")
    world.converge(POLICIES)
    volumes, images = (policy["PolicyDetails"] for policy in world.policies())
    assert (
        volumes["Schedules"][0].items()
        >= {
            "ArchiveRule": {"RetainRule": {"RetentionArchiveTier": {"Count": 6}}},
            "FastRestoreRule": {"Count": 1, "AvailabilityZones": ["eu-north-1a"]},
            "ShareRules": [{"TargetAccounts": ["012345678901"], "UnshareInterval": 2, "UnshareIntervalUnit": "WEEKS"}],
            "CrossRegionCopyRules": [{"Target": "eu-west-1", "Encrypted": True, "RetainRule": age}],
        }.items()
    )
    assert images["Parameters"] == {"NoReboot": False}
    assert (
        images["Schedules"][0].items()
        >= {
            "DeprecateRule": age,
            "VariableTags": [{"Key": "source", "Value": "$(instance-id)"}],
            "CrossRegionCopyRules": [
                {"TargetRegion": "eu-west-1", "Encrypted": False, "RetainRule": age, "DeprecateRule": age}
            ],
        }.items()
    )


@everywhere
def test_a_rule_whose_id_is_the_markers_key_is_still_reported(world):
    world.add_bucket("data")
    world.table("buckets: [{name: a, tags: {A: b}, lifecycle: {id: managed, prefix: x/, expiration: {days: 1}}}]")
    assert [change["kind"] for change in world.converge(DATA).body["resources"][0]["changes"]] == ["tag", "lifecycle"]


@everywhere
def test_a_dry_rule_that_does_not_match_keeps_only_what_no_live_rule_gives(world):
    world.add_bucket("data")
    rule = "{name: %s, lifecycle: {id: x, prefix: a/, expiration: {days: 1}}}"
    live, excluded, dry = (
        rule % head for head in ("a", "a, exclude: {name: data}", "b, dry_run: true, match: {name: pilot}")
    )
    for rules, kept in (([live], 1), ([dry], 1), ([excluded, dry], 0)):
        world.table(f"buckets: [{', '.join(rules)}]")
        assert ("goes on deleting" in world.converge(DATA).text, len(world.lifecycle("data"))) == (rules == [dry], kept)


@beyond_ministack
def test_a_dry_name_tag_does_not_rename_a_node_and_a_lost_address_does_not_defer_it(world):
    world.add_node(NODE, tags={"Name": "other"}, name="web", platform_type="Linux", computer_name="host")
    world.table("""
        managed_instances:
          - {name: a, dry_run: true, tags: {Name: x}}
          - {name: b, match: {name: web}, tags: {Role: web, Address: "${ip_address}"}}""")
    assert world.converge({"managed_instances": [NODE]}).statuses == ["changed"]
    assert world.tags(NODE) == {"Name": "other", "Role": "web"}
