use serde_json::{Value, json};

use super::*;
use crate::model::Owner;

/// Imports in-memory files. Returns the rules table, or all errors joined on one line. `flags` alternates names and
/// values, such as `["--bucket", "logs"]`.
pub fn import_texts(files: &[(&str, &str)], flags: &[&str]) -> Result<String, String> {
    let values = |flag: &'static str| flags.chunks(2).filter(move |pair| pair[0] == flag).map(|pair| pair[1]);
    let variables: Vec<_> = values("--var")
        .filter_map(|pair| pair.split_once('='))
        .map(|(name, value)| (name.into(), value.into()))
        .collect();
    let paths: Vec<_> = files.iter().map(|(name, _)| Path::new("/nowhere").join(name)).collect();
    let read = |path: &Path, _| {
        files.iter().find(|(name, _)| path.ends_with(name)).map(|(name, text)| (name.to_string(), text.to_string()))
    };
    let (files, table) = import(&ImportJob {
        paths: &paths,
        bucket: values("--bucket").next(),
        variables: &variables,
        owner: &Owner::default(),
        read: &read,
    });
    table.map_err(|cause| files.iter().map(|file| file.findings.summary(&file.name) + " ").chain([cause]).collect())
}

#[track_caller]
fn table(name: &str, text: &str, flags: &[&str]) -> Value {
    document::from_text(&import_texts(&[(name, text)], flags).unwrap_or_else(|error| panic!("{error}")), Limits::TYPED)
        .unwrap()
}

#[track_caller]
fn refuses(name: &str, cases: &[(String, &str)]) {
    for (text, words) in cases {
        let said = import_texts(&[(name, text)], &[]).expect_err(text);
        assert!(said.contains(words) && said.starts_with(&format!("{name}:")), "{text}\n{said}");
    }
}

fn resource(body: &str) -> String {
    let rule = format!("rule {{\nid = \"x\"\nstatus = \"Enabled\"\nexpiration {{ days = 9 }}\n{body}\n}}");
    format!("resource \"aws_s3_bucket_lifecycle_configuration\" \"a\" {{\nbucket = \"data\"\n{rule}\n}}\n")
}

fn module(rule: &str) -> String {
    format!(
        "module \"a\" {{\nsource = \"terraform-aws-modules/s3-bucket/aws\"\nbucket = \"data\"\nlifecycle_rule = [{{ {rule} }}]\n}}\n"
    )
}

fn stack(rule: &str) -> String {
    let properties = format!(
        "{{BucketName: data, LifecycleConfiguration: {{Rules: [{{Id: x, Status: Enabled, ExpirationInDays: 9, {rule}}}]}}}}"
    );
    format!("Resources:\n  Data:\n    Type: AWS::S3::Bucket\n    Properties: {properties}\n")
}

#[test]
fn every_dialect_gives_the_same_rule() {
    let inline = "resource \"aws_s3_bucket\" \"a\" {\nbucket = \"data\"\ntags = var.unresolved\nlifecycle_rule {\nid = \"x\"\nenabled = true\n\
        prefix = \"a/\"\ntags = { k = true }\nexpiration { days = 9 }\n}\n}";
    let api = json!({"Bucket": "data", "LifecycleConfiguration": {"Rules": [{"ID": "x", "Status": "Enabled", "Expiration": {"Days": 9},
        "Filter": {"And": {"Prefix": "a/", "Tags": [{"Key": "k", "Value": "true"}]}}}]}});
    for text in [
        resource("filter {\nand {\nprefix = \"a/\"\ntags = { k = true }\n}\n}"),
        inline.into(),
        module(
            r#"id = "x", enabled = true, filter = { prefix = "a/", tags = { k = true } }, expiration = { days = 9 }"#,
        ),
        stack("Prefix: a/, TagFilters: [{Key: k, Value: true}]"),
        api.to_string(),
    ] {
        let rule = &table("no-ending", &text, &[])["buckets"][0];
        assert_eq!(rule["match"], json!({"name": "data"}), "{text}");
        assert_eq!(
            rule["lifecycle"],
            json!([{"id": "x", "prefix": "a/", "tags": {"k": "true"}, "expiration": {"days": 9}}]),
            "{text}"
        );
    }
}

#[test]
fn variables_locals_loops_and_types_are_resolved() {
    let text = r#"
        variable "env" { default = "dev" }
        variable "rules" {
          type    = map(object({ days = number, prefix = optional(string, "tmp/"), cold = optional(bool) }))
          default = { b = { days = "2" }, a = { days = 1, prefix = "logs/", cold = true } }
        }
        locals {
          name = lower(format("%s-DATA", var.env))
          all  = merge(var.rules, { for n in toset(["c"]) : n => { days = 1 + 2 * 3, prefix = "${n}/$${x}", cold = null } })
        }
        resource "aws_s3_bucket" "a" {
          count  = var.env != "" && true ? 1 : 0
          bucket = local.name
        }
        resource "aws_s3_bucket_lifecycle_configuration" "a" {
          bucket = aws_s3_bucket.a[0].id
          dynamic "rule" {
            for_each = local.all
            content {
              id     = rule.key
              status = "Enabled"
              filter { prefix = try(rule.value.nothing, rule.value.prefix) }
              expiration { days = rule.value.days * 10 }
              dynamic "transition" {
                for_each = coalesce(rule.value.cold, false) ? ["GLACIER"] : []
                iterator = class
                content { storage_class = class.value }
              }
            }
          }
        }"#;
    let rule = &table("main.tf", text, &["--var", "env=prod"])["buckets"][0];
    assert_eq!(rule["match"]["name"], "prod-data");
    assert_eq!(
        rule["lifecycle"],
        json!([
            {"id": "a", "prefix": "logs/", "transition": [{"days": 0, "storage_class": "GLACIER"}], "expiration": {"days": 10}},
            {"id": "b", "prefix": "tmp/", "expiration": {"days": 20}},
            {"id": "c", "prefix": "c/$${x}", "expiration": {"days": 70}},
        ])
    );
    assert!(import_texts(&[("main.tf", text)], &["--var", "evn=prod"]).unwrap_err().contains("`evn`"));
    assert!(import_texts(&[("main.tf", text), ("prod.tfvars", "env = \"live\"")], &[]).unwrap().contains("live-data"));
}

#[test]
fn terraform_that_would_need_a_guess_is_refused() {
    refuses("main.tf", &[
        (resource("filter { prefix = var.scope }") + "variable \"scope\" {}", "main.tf:7:19: `prefix` cannot be resolved: var.scope has no value"),
        (resource("filter { prefix = try(data.x.y.z, \"\") }"), "cannot be resolved"),
        (resource("filter { prefix = local.a }") + "locals { a = local.a }", "refers to itself"),
        (resource("filter { prefix = uuid() }"), "cannot evaluate the function `uuid`"),
        (resource("dynamic \"filter\" {\nfor_each = var.x\ncontent {}\n}"), "cannot be resolved"),
        (resource("filter { prefx = \"a/\" }"), "did you mean `prefix`?"),
        (resource("tags = { a = \"b\" }"), "misplaced key `tags`"),
        (resource("prefix = \"a/\"\nfilter {}"), "given twice"),
        (resource("filter { prefix = \"a/\" }\nfilter { prefix = \"b/\" }"), "given once"),
        (resource("filter {\nprefix = \"a/\"\ntag {\nkey = \"k\"\nvalue = \"v\"\n}\n}"), "outside `and`"),
        (resource("filter {\nand {\ntags = { k = 1, k = 2 }\n}\n}"), "`k` is given twice"),
        (resource("").replace("bucket =", "count = var.n\nbucket ="), "`count` or `for_each`"),
        (resource("").replace("\"data\"", "aws_s3_bucket.other.id"), "--bucket GLOB"),
        (resource("") + &module("enabled = true, expiration = { days = 1 }"), "two lifecycle configurations"),
        (module(r#"enabled = true, prefix = "a/", expiration = { days = 1 }"#), "some versions of the module ignore it"),
        (module(r#"expiration = { days = 1 }"#), "whether it is enabled"),
        (module("").replace("terraform-aws-modules", "someone"), "does not read the module"),
        (module("").replace("lifecycle_rule", "lifecycle_rules"), "misplaced key `lifecycle_rules`"),
        ("resource \"aws_ssm_activation\" \"a\" {\ntags = { a = \"b\" }\n}".into(), "no name"),
        ("resource \"aws_dlm_lifecycle_policy\" \"a\" {\npolicy_details { policy_type = \"EVENT_BASED_POLICY\" }\n}".into(), "cannot express"),
        (format!("locals {{ a = {} }}", "[".repeat(900)), "limit of 64 levels"),
        (format!("locals {{ a = {}true }}", "!".repeat(9000)), "not valid Terraform"),
            (resource("filter { prefix = try(lookup(aws_s3_bucket.b, \"id\"), null) }") + "resource \"aws_s3_bucket\" \"b\" {}", "whole resource"),
            (resource("") + "rule {\nid = \"y\"\n}", "misplaced"),
            ("resource \"awscc_s3_bucket\" \"a\" {\nlifecycle_configuration = {}\n}".into(), "cannot be imported"),
    ]);
}

#[test]
fn only_an_unfiltered_rule_gets_all_objects() {
    for (scope, all_objects) in [("filter {}", json!(true)), ("", json!(true)), ("prefix = \"a/\"", Value::Null)] {
        assert_eq!(
            table("main.tf", &resource(scope), &[])["buckets"][0]["lifecycle"][0]["all_objects"],
            all_objects,
            "{scope}"
        );
    }
}

#[test]
fn the_bucket_flag_is_refused_when_two_buckets_have_rules() {
    let two = resource("") + &resource("").replace("\"a\"", "\"b\"").replace("data", "more");
    assert_eq!(table("main.tf", &two, &[])["buckets"][0]["match"]["name"], json!(["data", "more"]));
    assert!(import_texts(&[("main.tf", &two)], &["--bucket", "*"]).unwrap_err().contains("one at a time"));
    assert_eq!(table("main.tf", &resource(""), &["--bucket", "d*"])["buckets"][0]["match"]["name"], "d*");
}

#[test]
fn cloudformation_resolves_parameters_and_conditions_and_refuses_the_rest() {
    let head = "Parameters: {Env: {Type: String, Default: dev}, Path: {Type: 'AWS::SSM::Parameter::Value<String>', Default: /p}}\n\
        Conditions: {Live: !Equals [!Ref Env, prod], Other: !Not [!Condition Live], Loop: !Not [{Condition: Loop}]}\n";
    let text = head.to_owned() + &stack("Prefix: !If [Other, !Sub '${Env}/', !Ref 'AWS::NoValue']");
    assert_eq!(table("t.yaml", &text, &[])["buckets"][0]["lifecycle"][0]["prefix"], "dev/");
    assert_eq!(table("t.yaml", &text, &["--var", "Env=prod"])["buckets"][0]["lifecycle"][0]["all_objects"], true);
    refuses(
        "t.yaml",
        &[
            (stack("TagFilters: [{Key: k, Value: YES}]"), "reads a bare `YES` as `true`"),
            (stack("Prefix: 010"), "ambiguous"),
            (stack("Prefix: "), "the value is blank"),
            (stack("Prefix: a/").replace("::Bucket", "::bucket"), "correct the type"),
            (head.to_owned() + &stack("Prefix: !Ref Path"), "Parameter Store"),
            (head.to_owned() + &stack("Prefix: !If [Loop, a, b]"), "refers to itself"),
            (stack("Prefix: !Sub '${AWS::Region}/'"), "known only in AWS"),
            (stack("Prefix: !ImportValue p"), "Fn::ImportValue"),
            (stack("Prefix: '{{resolve:ssm:p}}'"), "dynamic reference"),
            (stack("Filter: {Prefix: a/}"), "misplaced key `Filter`"),
            (stack("Prefix: a/").replace("LifecycleConfiguration", "LifeCycleConfiguration"), "misplaced key"),
        ],
    );
}

#[test]
fn a_missing_id_is_stable_and_a_missing_scope_is_refused() {
    let rule = |prefix: &str| json!({"Status": "Enabled", "Prefix": prefix, "Expiration": {"Days": 1}});
    let ids = |rules: Value| {
        table("l.json", &json!({"Rules": rules}).to_string(), &["--bucket", "b"])["buckets"][0]["lifecycle"].clone()
    };
    assert_eq!(ids(json!([rule("a/"), rule("b/")]))[1], ids(json!([rule("b/")]))[0]);
    refuses(
        "l.json",
        &[
            (
                json!({"Rules": [{"Status": "Enabled", "Expiration": {"Days": 1}}]}).to_string(),
                "neither `Filter` nor `Prefix`",
            ),
            (json!({"Rules": [rule("a/")]}).to_string(), "--bucket GLOB"),
            (
                json!({"Policies": [{"PolicyId": "p", "Description": "d", "State": "ENABLED"}]}).to_string(),
                "get-lifecycle-policy",
            ),
            (json!({"hello": 1}).to_string(), "format"),
            (
                json!([{"Status": "Enabled", "Filter": {"Prefix": null}, "Expiration": {"Days": 1}}]).to_string(),
                "null or an empty list",
            ),
        ],
    );
}

#[test]
fn a_value_known_only_after_apply_is_not_treated_as_unset() {
    let after = json!({"bucket": "data", "rule": [{"id": "x", "status": "Enabled", "filter": [{}], "expiration": [{"days": 9}]}]});
    let change = json!({"after": after, "after_unknown": {"id": true, "rule": [{"filter": [{"prefix": true}]}]}});
    let plan = json!({"format_version": "1.2", "resource_changes": [{"type": "aws_s3_bucket_lifecycle_configuration", "name": "a", "change": change}]});
    refuses(
        "plan.json",
        &[
            (plan.to_string(), "known only after apply"),
            (json!({"format_version": "1.2", "errored": true}).to_string(), "incomplete"),
        ],
    );
    let with = |filter: Value| {
        let written = json!({"address": "aws_s3_bucket_lifecycle_configuration.a", "expressions": {"rule": [{"filter": [filter]}]}});
        let mut plan = plan.clone();
        plan["resource_changes"][0]["change"]["after_unknown"]["rule"][0]["expiration"] =
            json!([{"expired_object_delete_marker": true}]);
        plan["configuration"] = json!({"root_module": {"resources": [written]}});
        plan.to_string()
    };
    refuses("plan.json", &[(with(json!({"prefix": {"references": ["random_id.a"]}})), "known only after apply")]);
    assert_eq!(
        table("plan.json", &with(json!({})), &[])["buckets"][0]["lifecycle"],
        json!([{"id": "x", "all_objects": true, "expiration": {"days": 9}}])
    );
}

#[test]
fn terraforms_zeros_in_state_mean_unset() {
    let create = json!([{"cron_expression": "cron(0 3 * * ? *)", "interval": 0, "interval_unit": "", "location": "CLOUD", "times": [], "scripts": []}]);
    let schedule = json!({"name": "s", "copy_tags": false, "create_rule": create, "tags_to_add": null, "variable_tags": {},
        "retain_rule": [{"count": 0, "interval": 2, "interval_unit": "WEEKS"}], "share_rule": [], "archive_rule": []});
    let details = json!({"action": [], "event_source": [], "exclusions": [], "copy_tags": false, "create_interval": 1, "retain_interval": 7,
        "policy_language": "STANDARD", "policy_type": "EBS_SNAPSHOT_MANAGEMENT", "resource_type": "", "resource_types": ["VOLUME"],
        "parameters": [{"exclude_boot_volume": false, "no_reboot": false}], "target_tags": {"a": ""}, "schedule": [schedule]});
    let policy = json!({"id": "p", "region": "eu-west-1", "description": "daily", "state": "ENABLED", "default_policy": "", "policy_details": [details]});
    let activation = json!({"id": "11111111-2222-4333-8444-555555555555", "name": "", "tags": {"a": "b"}, "tags_all": {"a": "b", "c": "d"}});
    let resources = json!([{"type": "aws_dlm_lifecycle_policy", "name": "daily", "values": policy}, {"type": "aws_ssm_activation", "name": "site", "values": activation}]);
    let state = json!({"format_version": "1.0", "values": {"root_module": {"child_modules": [{"address": "module.m", "resources": resources}]}}});
    assert_eq!(
        table("state.json", &state.to_string(), &[]),
        json!({
            "version": 1,
            "managed_instances": [{"name": "site", "match": {"activation_id": activation["id"]}, "tags": {"a": "b", "c": "d"}}],
            "snapshot_policies": [{"name": "daily", "resource_type": "VOLUME", "target_tags": {"a": ""}, "schedule": [
                {"name": "s", "create_rule": {"cron_expression": "cron(0 3 * * ? *)"}, "retain_rule": {"interval": 2, "interval_unit": "WEEKS"}}]}],
        })
    );
}

#[test]
fn a_copy_in_state_never_becomes_an_expiry_of_the_whole_bucket() {
    let rule = json!({"id": "x", "enabled": true, "prefix": "", "tags": {}, "expiration": [{"days": 7}]});
    let bucket = json!({"type": "aws_s3_bucket", "name": "a", "values": {"bucket": "data", "object_lock_enabled": false, "lifecycle_rule": [rule]}});
    refuses(
        "state.json",
        &[(
            json!({"format_version": "1.0", "values": {"root_module": {"resources": [bucket]}}}).to_string(),
            "shows no size filter",
        )],
    );
}

#[test]
fn a_set_keeps_its_keys_through_types_and_conditions() {
    for each in ["var.p", "false ? var.p : [\"tmp/\"]"] {
        let text =
            resource(&format!("dynamic \"filter\" {{\nfor_each = {each}\ncontent {{ prefix = filter.key }}\n}}"));
        let text = text + "variable \"p\" {\ntype = any\ndefault = toset([\"tmp/\"])\n}";
        assert_eq!(table("main.tf", &text, &[])["buckets"][0]["lifecycle"][0]["prefix"], "tmp/", "{each}");
    }
}

#[test]
fn unusual_but_real_files_import() {
    let old = "resource \"aws_dlm_lifecycle_policy\" \"a\" {\npolicy_details {\nresource_types = [\"VOLUME\"]\ntarget_tags {\nName = \"one\"\nName = \"two\"\n}\n\
        schedule {\nname = \"s\"\ncreate_rule { interval = 24 }\nretain_rule { count = 1 }\n}\n}\n}";
    assert_eq!(table("old.tf", old, &[])["snapshot_policies"][0]["target_tags"], json!({"Name": ["one", "two"]}));
    let with_code = stack("Prefix: a/") + "Description: |\n  data .forEach(function (o) {\n";
    let banner = format!("/*\n{}\n*/\n{}", "-".repeat(999), resource("prefix = \"a/\""));
    for text in [json!({"TemplateBody": with_code}).to_string(), with_code, banner] {
        assert_eq!(table("source", &text, &[])["buckets"][0]["lifecycle"][0]["prefix"], "a/");
    }
}
