use serde_json::{Value, json};

use super::{Service, TYPES, Type};
use crate::model::{Arn, Place};

fn kind(name: &str) -> &'static Type {
    Type::named(name).unwrap()
}

fn record(source: &str, name: &str, request: Value, response: Value) -> Value {
    json!({
        "eventSource": format!("{source}.amazonaws.com"), "eventName": name, "awsRegion": "eu-west-1",
        "recipientAccountId": "111122223333", "requestParameters": request, "responseElements": response,
    })
}

fn created(name: &str, record: &Value) -> Vec<String> {
    kind(name).created_by(record).unwrap().ids
}

#[test]
fn each_row_parses_and_is_found_by_its_name() {
    for each in &TYPES {
        let name = each.taggable.name;
        assert!(std::ptr::eq(kind(name), each));
        assert!(each.parent.is_none_or(|parent| Type::named(parent.name).is_some()));
        assert!(!each.is_id("") && !each.is_id("a\nb") && !each.is_id(&"a".repeat(2000)), "{name}");
        assert!(!each.is_managed_by_aws("") && each.parent_in_id("").is_none(), "{name}");
        for way in &each.details().ways {
            assert_eq!(Service::named(way.list.call.service).name, way.tag.service);
        }
    }
    assert_eq!(super::line_named(super::DETAILS, "ec2:volum"), "");
}

#[test]
fn no_arn_belongs_to_two_types() {
    let place = Place::new("111122223333", "eu-west-1");
    let variable = regex_lite::Regex::new(r"\$\{\w+\}").unwrap();
    for each in TYPES.iter().filter(|each| each.taggable.edition > 1) {
        let form = each.details().arn.splitn(6, ':').last().unwrap().strip_prefix(each.taggable.lead).unwrap();
        let id: String =
            each.id_prefix.map_or(variable.replace_all(form, "x1").into(), |prefix| format!("{prefix}0a1b2c3d"));
        // IAM's ARN pattern for a Batch job definition has no revision number, but every real ARN ends with one.
        let revision = if each.taggable.name == "batch:job-definition" { ":1" } else { "" };
        let arn = each.taggable.arn(&place, &(id + revision));
        let claims = |other: &&Type| other.taggable.id_in(Arn::parse(&arn).unwrap()).is_some_and(|id| other.is_id(id));
        let claiming: Vec<_> = TYPES.iter().filter(claims).map(|other| other.taggable.name).collect();
        assert_eq!(claiming, [each.taggable.name], "{arn}");
    }
}

#[test]
fn a_record_may_differ_from_the_model_in_case_and_wrapping() {
    let arn = "arn:aws:rds:eu-west-1:111122223333:subgrp:db";
    for response in [
        json!({"dBSubnetGroup": {"dBSubnetGroupArn": arn}}),
        json!({"dBSubnetGroupArn": arn}),
        json!({"DBSubnetGroup": {"DBSubnetGroupARN": arn}}),
        json!({"CreateDBSubnetGroupResponse": {"dBSubnetGroup": {"dBSubnetGroupArn": arn}}}),
    ] {
        assert_eq!(created("rds:subgrp", &record("rds", "CreateDBSubnetGroup", json!({}), response)), ["db"]);
    }
    let request = json!({"applicationName": "shop", "deploymentGroupName": "blue"});
    let group = record("codedeploy", "CreateDeploymentGroup", request, Value::Null);
    assert_eq!(created("codedeploy:deploymentgroup", &group), ["shop/blue"]);
    let half = record("codedeploy", "CreateDeploymentGroup", json!({"applicationName": "shop"}), Value::Null);
    assert!(created("codedeploy:deploymentgroup", &half).is_empty());
}

/// The fixture lists where real CloudTrail records put the resource's id, for each type in the catalogue's first
/// edition. The catalogue must look for the id at the same paths.
#[test]
fn the_first_editions_records_are_read_at_their_real_paths() {
    let fixture: Value = include_str!("../../../../tests/fixtures/first-edition.json").parse().unwrap();
    let wrap = |inner, step: &str| json!({step.rsplit('|').next().unwrap(): inner});
    let with_text_at = |path: &str| path.rsplit('.').fold(json!("found"), wrap);
    let finds = |path, real: &str| super::records::texts_in_record(&with_text_at(real), path) == ["found"];
    for (each, row) in fixture.as_object().unwrap().iter().filter_map(|(name, row)| Some((Type::named(name)?, row))) {
        for (calls, part) in [(&each.details().creations, "creations"), (&each.details().attachments, "attachments")] {
            for real in row[part].as_array().unwrap() {
                let is_read = |call: &super::RecordedCall| {
                    real["name"] == call.prefix.unwrap_or(call.name)
                        && real["also_edits"] == call.also_edits
                        && finds(call.id.path(), real["path"].as_str().unwrap())
                        && real["except"].as_str().is_none_or(|real| call.existing.is_some_and(|own| finds(own, real)))
                };
                assert!(calls.iter().any(is_read), "{}: {real}", each.taggable.name);
            }
        }
    }
}

#[test]
fn a_call_on_another_accounts_catalog_creates_nothing_here() {
    let in_catalog = |id| {
        record("glue", "CreateDatabase", json!({"catalogId": id, "databaseInput": {"name": "sales"}}), Value::Null)
    };
    assert_eq!(created("glue:database", &in_catalog("111122223333")), ["sales"]);
    assert!(created("glue:database", &in_catalog("444455556666")).is_empty());
}

#[test]
fn a_right_covers_the_whole_form_of_an_arn() {
    let resource = |name| kind(name).arn_pattern().splitn(6, ':').last().unwrap().to_owned();
    assert_eq!(resource("ec2:volume"), "volume/*");
    assert_eq!(resource("appmesh:mesh/virtualNode"), "mesh/*/virtualNode/*");
    assert_eq!(resource("wafv2:webacl"), "*/webacl/*");
    assert_eq!(resource("ecs:task-definition"), "task-definition/*");
}

#[test]
fn what_lies_inside_a_resource_is_no_id() {
    for (name, id, not_ids) in [
        ("ec2:volume", "vol-0a1b2c3d", &["vol-0a1b2c3", "vol-0A1B2C3D", "vol-*", "snap-0a1b2c3d", "vol-0a1b2c3d4"][..]),
        ("lambda:function", "resize", &["resize:7", "resize:live", "resize:$LATEST"]),
        ("apigateway:restapis", "a1b2c3d4e5", &["a1b2c3d4e5/stages/prod"]),
        ("logs:log-group", "/app/web#1", &["/app/web:*", "/app/web:log-stream:one"]),
        ("sns", "orders.fifo", &["orders:0b6941c3-f04d-4d3e-a66d-b1df00e1e381"]),
        ("dynamodb:table", "orders", &["orders/index/by-day", "orders/stream/2026"]),
        ("states:stateMachine", "checkout", &["checkout:3", "checkout/map"]),
        ("kinesis:stream", "clicks", &["clicks/consumer/one:1"]),
        ("ecs:service", "main/web", &["web", "main/web/1"]),
        ("rds:snapshot", "rds:orders-2026-01-01", &["a:b:c"]),
        ("elasticloadbalancing:loadbalancer", "classic", &["app/web"]),
        ("route53:hostedzone", "Z0123ABC", &["..", "Z0123ABC/rrset"]),
    ] {
        assert!(kind(name).is_id(id), "{id}");
        assert_eq!(not_ids.iter().find(|text| kind(name).is_id(text)), None);
    }
}

#[test]
fn an_item_is_an_object_or_a_list_or_missing() {
    let fleet =
        |set| record("ec2", "CreateFleet", json!({}), json!({"CreateFleetResponse": {"fleetInstanceSet": set}}));
    let one = json!({"instanceIds": {"item": "i-0000000a"}});
    let two = json!({"instanceIds": {"item": ["i-0000000b", "i-0000000c"]}});
    assert_eq!(created("ec2:instance", &fleet(json!({"item": one}))), ["i-0000000a"]);
    assert_eq!(created("ec2:instance", &fleet(json!({"item": [one, two]}))).len(), 3);
    assert!(created("ec2:instance", &fleet(json!(""))).is_empty());
}

#[test]
fn a_launch_does_not_create_the_interface_that_it_was_given() {
    let set =
        |ids: &[&str]| json!({"items": ids.iter().map(|id| json!({"networkInterfaceId": id})).collect::<Vec<_>>()});
    let response =
        json!({"instancesSet": {"items": [{"networkInterfaceSet": set(&["eni-0000000a", "eni-0000000b"])}]}});
    let launch = record("ec2", "RunInstances", json!({"networkInterfaceSet": set(&["eni-0000000a"])}), response);
    assert_eq!(created("ec2:network-interface", &launch), ["eni-0000000b"]);
}

#[test]
fn a_record_is_known_by_its_source_and_its_name() {
    let response = json!({"cluster": {"arn": "arn:aws:eks:eu-west-1:111122223333:cluster/main"}});
    let cluster = record("eks", "CreateCluster", json!({}), response);
    let creating: Vec<_> = TYPES.iter().filter(|each| each.created_by(&cluster).is_some()).collect();
    assert_eq!(creating.iter().map(|each| each.taggable.name).collect::<Vec<_>>(), ["eks:cluster"]);
    let lambda = |name| kind("lambda:function").created_by(&record("lambda", name, json!({}), json!({}))).is_some();
    assert!(lambda("CreateFunction20150331") && !lambda("CreateFunctionUrlConfig"));
    let attachment = record("ec2", "AttachVolume", json!({"volumeId": "vol-0000000a"}), json!({}));
    assert_eq!(kind("ec2:volume").attached_by(&attachment), ["vol-0000000a"]);
}

#[test]
fn no_id_is_guessed() {
    let topic =
        |arn: Value| created("sns", &record("sns", "CreateTopic", json!({"name": "a"}), json!({"topicArn": arn})));
    assert_eq!(topic(json!("arn:aws:sns:eu-west-1:111122223333:a")), ["a"]);
    for other in ["a", "arn:aws:sns:eu-west-2:111122223333:a", "arn:aws:sns:eu-west-1:444455556666:a"] {
        assert!(topic(json!(other)).is_empty(), "{other}");
    }
    assert!(topic(json!(7)).is_empty() && topic(Value::Null).is_empty());
    let mut group = record("logs", "CreateLogGroup", json!({"logGroupName": "/app"}), Value::Null);
    assert_eq!(created("logs:log-group", &group), ["/app"]);
    group["errorCode"] = json!("ResourceAlreadyExistsException");
    assert!(created("logs:log-group", &group).is_empty());
}

#[test]
fn imports_copies_and_restores_create_resources_too() {
    let arn = |service: &str, rest: &str| format!("arn:aws:{service}:eu-west-1:111122223333:{rest}");
    let volumes = json!({"volumeSet": {"item": {"volumeId": "vol-0000000a", "sourceVolumeId": "vol-0000000b"}}});
    let vpc = json!({"vpc": {"vpcId": "vpc-0000000a"}});
    let file_system = json!({"fileSystem": {"resourceARN": arn("fsx", "file-system/fs-0000000a")}});
    let table = json!({"importTableDescription": {"tableArn": arn("dynamodb", "table/orders")}});
    let distribution = json!({"distribution": {"aRN": "arn:aws:cloudfront::111122223333:distribution/E1"}});
    let vault = json!({"backupVaultArn": arn("backup", "backup-vault:safe")});
    for (name, call, response, id) in [
        ("apigateway:apis", "ImportApi", json!({"apiId": "a1b2c3"}), "a1b2c3"),
        ("cloudwatch:alarm", "PutCompositeAlarm", Value::Null, "busy"),
        ("cloudwatch:alarm", "PutLogAlarm", Value::Null, "busy"),
        ("ec2:volume", "CopyVolumes", json!({"CopyVolumesResponse": volumes}), "vol-0000000a"),
        ("ec2:vpc", "CreateDefaultVpc", json!({"CreateDefaultVpcResponse": vpc}), "vpc-0000000a"),
        ("ec2:vpc", "CreateDefaultVpc", vpc.clone(), "vpc-0000000a"),
        ("fsx:file-system", "CreateFileSystemFromBackup", file_system, "fs-0000000a"),
        ("dynamodb:table", "ImportTable", table, "orders"),
        ("cloudfront:distribution", "CopyDistribution", distribution, "E1"),
        ("rds:db", "RestoreDBInstanceFromS3", json!({"dBInstanceArn": arn("rds", "db:shop")}), "shop"),
        ("rds:cluster", "RestoreDBClusterFromS3", json!({"dBClusterArn": arn("rds", "cluster:shop")}), "shop"),
        ("backup:backup-vault", "CreateLogicallyAirGappedBackupVault", vault, "safe"),
    ] {
        let recorded = record(kind(name).event_source, call, json!({"alarmName": "busy"}), response);
        assert_eq!(created(name, &recorded), [id], "{call}");
    }
}

#[test]
fn replicating_a_key_does_not_create_its_primary() {
    let id = format!("mrk-{}", "a".repeat(32));
    let replicated_to = |region: &str| {
        let replica = json!({"keyId": id, "arn": format!("arn:aws:kms:{region}:111122223333:key/{id}")});
        created("kms:key", &record("kms", "ReplicateKey", json!({"keyId": id}), json!({"replicaKeyMetadata": replica})))
    };
    assert_eq!(replicated_to("eu-west-1"), [id.as_str()]);
    assert!(replicated_to("us-west-2").is_empty());
}
