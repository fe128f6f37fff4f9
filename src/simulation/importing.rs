//! Round-trip tests for `import`. Importing a lifecycle configuration or DLM policy and then applying the resulting
//! table must produce an equivalent configuration or policy.

use serde_json::{Value, json};

use super::generate::Dice;
use super::{ROLE, swept};
use crate::document::{Limits, from_text};
use crate::import::tests::import_texts;
use crate::kinds::buckets::{Contents, Expiry, LifecycleRule};
use crate::model::Owner;
use crate::offline::{AccountFile, BucketState, refusals};

const AWKWARD: [&str; 9] = ["true", "010", "null", "a: b #c", "*", "${x}", "$${x}", "Zürich \"q\" \\", " "];

async fn applied(source: &Value, flags: &[&str]) -> AccountFile {
    let table = import_texts(&[("source.json", &source.to_string())], flags)
        .unwrap_or_else(|error| panic!("{error}\n{source}"));
    let bucket = BucketState { contents: Contents::Fresh, ..BucketState::default() };
    let empty = AccountFile {
        region: "eu-north-1".into(),
        buckets: [("data".into(), bucket)].into(),
        ..AccountFile::default()
    };
    swept(&empty, &from_text(&table, Limits::TYPED).unwrap()).await.0
}

/// Makes a random lifecycle rule directly in the S3 API's format, so that it includes forms that tagwright itself would
/// never write.
fn wire_rule(dice: &mut Dice, legacy: bool, index: usize) -> LifecycleRule {
    let prefix = dice.pick(&[&AWKWARD[..], &["", "logs/"]].concat());
    let tag = json!({"Key": "null", "Value": dice.pick(&["", "NO", "1.10"])});
    let filters = [
        json!({}),
        json!({"Prefix": prefix}),
        json!({"Tag": tag}),
        json!({"ObjectSizeLessThan": 1_099_511_627_776_000_u64}),
        json!({"And": {"Prefix": prefix, "Tags": [tag]}}),
        json!({"And": {"Tags": [tag, {"Key": "a", "Value": "b"}], "ObjectSizeGreaterThan": dice.pick(&[0, 128])}}),
    ];
    let step = |days: i32, class: &str| json!({"Days": days, "StorageClass": class});
    let transitions = [
        json!([step(200, "DEEP_ARCHIVE"), step(0, "STANDARD_IA")]),
        json!([{"Date": "2031-01-01T00:00:00Z", "StorageClass": "GLACIER"}]),
    ];
    let expirations =
        [json!({"Days": 400}), json!({"Date": "2032-01-01T00:00:00Z"}), json!({"ExpiredObjectDeleteMarker": true})];
    let fields = vec![
        (70, "ID", format!("{}{index}", dice.pick(&AWKWARD)).into()),
        (100, "Status", dice.pick(&["Enabled", "Disabled"]).into()),
        if legacy { (100, "Prefix", prefix.into()) } else { (100, "Filter", dice.pick(&filters)) },
        (40, "Transitions", dice.pick(&transitions)),
        (60, "Expiration", dice.pick(&expirations)),
        (
            30,
            "NoncurrentVersionTransitions",
            json!([{"NoncurrentDays": 0, "NewerNoncurrentVersions": 2, "StorageClass": "GLACIER_IR"}]),
        ),
        (
            30,
            "NoncurrentVersionExpiration",
            json!({"NoncurrentDays": 99 + index, "NewerNoncurrentVersions": dice.pick(&[None, Some(3)])}),
        ),
        (20, "AbortIncompleteMultipartUpload", json!({"DaysAfterInitiation": 7})),
    ];
    serde_json::from_value(dice.some(fields)).unwrap()
}

#[tokio::test(start_paused = true)]
async fn any_valid_lifecycle_document_keeps_its_meaning() {
    let mut rules_seen = 0;
    for seed in 0..200 {
        let mut dice = Dice::new(seed);
        let legacy = dice.chance(20);
        let rules = (0..5).map(|index| wire_rule(&mut dice, legacy, index));
        let rules: Vec<_> = rules.filter(|rule| refusals::lifecycle(std::slice::from_ref(rule)).is_ok()).collect();
        if rules.is_empty() {
            continue;
        }
        let after =
            applied(&json!({"Rules": rules}), &["--bucket", "data"]).await.buckets.remove("data").unwrap().lifecycle;
        let meaning = |rule: &LifecycleRule| LifecycleRule { id: None, ..rule.canonical() };
        let is_copy = |copy: &LifecycleRule, rule: &LifecycleRule| {
            meaning(copy) == meaning(rule)
                && rule.id.as_ref().is_none_or(|id| copy.id() == Owner::default().rule_id(id))
        };
        let expiries: Vec<_> = rules.iter().filter_map(Expiry::of).collect();
        // A rule may be missing from the result if another rule expires the same objects sooner. `undercuts` treats two
        // rules without IDs as one rule, so give this rule an ID before comparing.
        let is_cut_short = |rule: &LifecycleRule| {
            let named = LifecycleRule { id: Some("longer".into()), ..rule.clone() };
            Expiry::of(&named).is_some_and(|long| expiries.iter().any(|short| short.undercuts(&long)))
        };
        assert!(
            rules.iter().all(|rule| after.iter().any(|copy| is_copy(copy, rule)) || is_cut_short(rule)),
            "seed {seed}: {rules:?} became {after:?}"
        );
        assert!(
            after.iter().all(|copy| rules.iter().any(|rule| is_copy(copy, rule))),
            "seed {seed}: {rules:?} became {after:?}"
        );
        rules_seen += rules.len();
    }
    assert!(rules_seen > 400, "{rules_seen}");
}

#[tokio::test(start_paused = true)]
async fn any_valid_policy_keeps_its_meaning() {
    let mut policies_seen = 0;
    for seed in 0..600 {
        let mut dice = Dice::new(seed);
        let mut policy = dice.policy("daily");
        policy["target_tags"][dice.pick(&["key", "Name"])] = dice.pick(&AWKWARD).replace("${", "$${").into();
        let source = json!({"version": 1, "snapshot_policies": policy});
        if super::table(&source).is_none() {
            continue;
        }
        // Create the policy first, to get it in the form that DLM returns, with zeros and defaults filled in.
        let region = AccountFile { region: "eu-north-1".into(), ..AccountFile::default() };
        let Some((id, live)) = swept(&region, &source).await.0.snapshot_policies.pop_first() else { continue };
        let mut wire = json!(live.definition);
        wire["PolicyId"] = id.into();
        wire["Tags"] = json!(live.tags);
        let (_, copy) = applied(&if dice.chance(50) { json!({"Policy": wire}) } else { wire }, &[])
            .await
            .snapshot_policies
            .pop_first()
            .unwrap();
        assert_eq!((copy.definition.meaning(), &copy.tags), (live.definition.meaning(), &live.tags), "seed {seed}");
        assert_eq!(copy.definition.execution_role_arn, ROLE);
        policies_seen += 1;
    }
    assert!(policies_seen > 80, "{policies_seen}");
}
