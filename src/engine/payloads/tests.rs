use serde_json::json;

use super::*;
use crate::model::Note;

fn parse(payload: &Value) -> Result<Request, PayloadError> {
    let place = Place::new("111122223333", "eu-north-1");
    Request::parse(payload, &place, &Settings { function_name: Some("tagger".into()), ..Settings::default() })
}

fn target(payload: &Value) -> Target {
    let [(_, Work::Resource(_, target))] = &parse(payload).unwrap().named[..] else { panic!("{payload}") };
    target.clone()
}

fn call(source: &str, detail: Value) -> Value {
    json!({"source": source, "detail-type": "AWS API Call via CloudTrail", "detail": detail})
}

fn skip_reason(payload: &Value) -> String {
    let request = parse(payload).unwrap();
    assert!(request.names_nothing(), "{payload}");
    request.skipped.iter().flat_map(|outcome| &outcome.notes).map(Note::to_string).collect()
}

#[test]
fn the_creator_is_the_most_telling_name() {
    let role =
        |name: &str| json!({"type": "AssumedRole", "arn": format!("arn:aws:sts::1:assumed-role/{name}/session")});
    for (identity, expected) in [
        (json!({"type": "IAMUser", "userName": "deployer"}), Some("deployer")),
        (role("Pipeline"), Some("Pipeline")),
        (role("AWSReservedSSO_Admin_0a"), Some("session")),
        (
            json!({"type": "AssumedRole", "sessionContext": {"sourceIdentity": "origin", "sessionIssuer": {"userName": "R"}}}),
            Some("origin"),
        ),
        (json!({"type": "Root", "userName": "alias"}), Some("root")),
        (json!({"type": "FederatedUser", "arn": "arn:aws:sts::1:federated-user/guest"}), Some("guest")),
        (json!({"type": "AWSService", "invokedBy": "athena.amazonaws.com"}), Some("athena.amazonaws.com")),
        (json!({"type": "Novel"}), None),
        (Value::Null, None),
    ] {
        assert_eq!(crate::model::identity::creator(&identity), expected, "{identity}");
    }
}

#[test]
fn a_bucket_is_found_without_request_parameters_and_in_its_own_region() {
    let dropped = json!({"eventName": "PutBucketLifecycle", "requestParameters": null, "resources": [{"ARN": "arn:aws:s3:::data"}]});
    assert_eq!(target(&call("aws.s3", dropped)).id, "data");
    let parameters = json!({"bucketName": "data", "CreateBucketConfiguration": {"LocationConstraint": "EU"}});
    let global =
        call("aws.s3", json!({"eventName": "CreateBucket", "awsRegion": "us-east-1", "requestParameters": parameters}));
    assert_eq!(target(&global).region.as_deref(), Some("eu-west-1"));
}

#[test]
fn a_registration_without_an_id_sweeps_only_the_nodes() {
    let request =
        parse(&json!({"source": "aws.ssm", "detail-type": "SSM Managed Instance Registration", "detail": {}})).unwrap();
    assert_eq!(
        (Vec::from_iter(request.named.iter().map(|(_, work)| work.subject())), request.sweep),
        (vec![("sweep", "managed_instances")], false)
    );
}

#[test]
fn events_that_are_not_ours_say_why() {
    let own = json!({"type": "AssumedRole", "arn": "arn:aws:sts::1:assumed-role/Role/tagger"});
    let parameter = json!({"resourceType": "Parameter", "resourceId": "/mi-0123456789abcdef0"});
    for (payload, reason) in [
        (
            call(
                "aws.s3",
                json!({"eventName": "TagResource", "userIdentity": own, "requestParameters": {"bucketName": "data"}}),
            ),
            "this function",
        ),
        (
            call("aws.s3", json!({"eventName": "CreateBucket", "requestParameters": {"bucketName": "../x"}})),
            "no bucket",
        ),
        (
            call("aws.ssm", json!({"eventName": "AddTagsToResource", "requestParameters": parameter})),
            "not a hybrid node",
        ),
        (json!({"source": "aws.events", "detail-type": "Scheduled Event", "account": "999988887777"}), "from account"),
        (json!({"managed_instances": "i-0123456789abcdef0"}), "EC2"),
    ] {
        assert!(skip_reason(&payload).contains(reason), "{payload}: {}", skip_reason(&payload));
    }
}

#[test]
fn a_doubtful_manual_payload_is_refused() {
    for (payload, words) in [
        (json!([]), "not a JSON object"),
        (json!({}), "names nothing"),
        (json!({"sweep": true, "dryRun": true}), "did you mean `dry_run`?"),
        (json!({"sweep": true, "dry_run": "true"}), "without quotes"),
        (json!({"buckets": ["logs-*"]}), "name or ARN"),
        (json!({"buckets": [7]}), "names in quotes"),
        (json!({"managed_instances": ["mi-1"]}), "17 hex digits"),
        (json!({"activations": ["warehouse"]}), "activation id"),
        (json!({"detail-type": "Scheduled Event"}), "well-formed"),
    ] {
        assert!(parse(&payload).unwrap_err().to_string().contains(words), "{payload}");
    }
}

#[test]
fn a_change_to_the_table_is_recognised_when_the_table_is_named_by_arn() {
    let place = Place::new("111122223333", "eu-north-1");
    for (path, name, sweeps) in [
        ("a/rules", "/a/rules", true),
        ("rules", "/rules", true),
        ("rules", "rules", true),
        ("a/rules", "/a/rules/parts/0", false),
    ] {
        let settings = Settings {
            rules_parameter: format!("arn:aws:ssm:eu-north-1:111122223333:parameter/{path}"),
            ..Settings::default()
        };
        let event = json!({"source": "aws.ssm", "detail-type": "Parameter Store Change", "detail": {"name": name}});
        assert_eq!(Request::parse(&event, &place, &settings).unwrap().sweep, sweeps, "{name}");
    }
}

fn subjects(request: &Request) -> Vec<String> {
    request.named.iter().map(|(_, work)| format!("{} {}", work.subject().0, work.subject().1)).collect()
}

#[test]
fn a_manual_payload_takes_arns_and_ec2_ids_and_guesses_nothing() {
    let here = "eu-north-1:111122223333";
    let names = [
        "vol-0123456789abcdef0".into(),
        "arn:aws:ec2:eu-north-1::snapshot/snap-01234567".into(),
        format!("arn:aws:ec2:{here}:snapshot/snap-89abcdef"),
        format!("arn:aws:sqs:{here}:orders"),
        "arn:aws:s3:::data".into(),
        "arn:aws:sqs:eu-north-1:999999999999:theirs".into(),
    ];
    let request = parse(&json!({"resources": names})).unwrap();
    let expected = [
        "ec2:volume vol-0123456789abcdef0",
        "ec2:snapshot snap-01234567",
        "ec2:snapshot snap-89abcdef",
        "sqs orders",
        "bucket data",
        "sqs theirs",
    ];
    assert_eq!(subjects(&request), expected);
    assert_eq!(request.named[5].0, Place::new("999999999999", "eu-north-1"));
    let function = format!("arn:aws:lambda:{here}:function:f:live");
    for bad in
        ["vol-123", "orders", "arn:aws:sqs:::orders", "arn:aws:iam::111122223333:role/r", "arn:aws:ec2", &function]
    {
        assert!(parse(&json!({"resources": [bad]})).unwrap_err().to_string().contains("tagwright types"), "{bad}");
    }
}

#[test]
fn a_record_without_its_response_is_skipped_and_a_put_has_no_creator() {
    let recorded = |service: &str, name: &str, response: Value| {
        let caller = json!({"type": "IAMUser", "userName": "editor"});
        let detail = json!({
            "eventSource": format!("{service}.amazonaws.com"), "eventName": name, "userIdentity": caller, "responseElements": response,
        });
        call(&format!("aws.{service}"), detail)
    };
    assert!(skip_reason(&recorded("ec2", "RunInstances", Value::Null)).contains("the next sweep"));
    let rule = json!({"ruleArn": "arn:aws:events:eu-north-1:111122223333:rule/nightly"});
    assert!(target(&recorded("events", "PutRule", rule)).creation.is_none());
}

#[test]
fn a_tag_change_is_followed_only_where_the_table_minds_the_key() {
    let rules = "{name: a, types: ec2:instance, tags: {Env: prod}}, {name: b, types: ec2:volume, tags: {T: '${parent.tags.Team}'}}";
    let table = Table::parse(&format!("version: 1\nresources: [{rules}]"), &Default::default()).ok().unwrap();
    let place = Place::new("111122223333", "eu-north-1");
    let followed = |resource: &str, key: &str| {
        let arn = format!("arn:aws:ec2:eu-north-1:111122223333:{resource}");
        let detail = json!({"changed-tag-keys": [key]});
        let event =
            json!({"source": "aws.tag", "detail-type": "Tag Change on Resource", "resources": [arn], "detail": detail});
        let mut request = parse(&event).unwrap();
        assert_eq!(request.drop_irrelevant_work(&table, &place).is_some(), request.named.is_empty());
        subjects(&request).join(", ")
    };
    assert_eq!(followed("instance/i-01234567", "Env"), "ec2:instance i-01234567, children_of i-01234567");
    assert_eq!(followed("instance/i-01234567", "Team"), "children_of i-01234567");
    assert_eq!(followed("instance/i-01234567", "Other"), "");
    assert_eq!(followed("volume/vol-01234567", "Tagwright:Ignore"), "ec2:volume vol-01234567");
    assert_eq!(followed("vpc/vpc-01234567", "Env"), "");
}
