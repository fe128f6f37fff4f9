"""Tests `import` from the command line: its inputs, the locations in its errors, and its limits on expansion."""

import json
import resource
import subprocess

import pytest
import yaml
from support.programs import CLI, cli, sealed

pytestmark = pytest.mark.slow

NOWHERE = sealed("http://127.0.0.1:1")


def run(text, *flags, code=0):
    return cli("import", "-", *flags, env=NOWHERE, stdin=text, code=code)


def table(text, *flags):
    return yaml.safe_load(run(text, *flags).stdout)


def only_rule(text, *flags):
    (bucket,) = table(text, *flags)["buckets"]
    (rule,) = bucket["lifecycle"]
    return rule


def refusal(text, *flags):
    done = run(text, *flags, code=1)
    assert done.stdout == ""
    return done.stderr


def configuration(body, head='bucket = "data"'):
    return 'resource "aws_s3_bucket_lifecycle_configuration" "a" {\n%s\n%s\n}\n' % (head, body)


def terraform(prefix='"tmp/"', days="9", more=""):
    return configuration(
        'rule {\nid = "a"\nstatus = "Enabled"\nfilter {\nprefix = %s\n}\nexpiration {\ndays = %s\n}\n%s\n}'
        % (prefix, days, more)
    )


def stack(prefix="tmp/", head="", name="BucketName: data"):
    return f"""{head}
Resources:
  Queue: {{Type: AWS::SQS::Queue}}
  Data:
    Type: AWS::S3::Bucket
    Properties:
      {name}
      LifecycleConfiguration:
        Rules:
          - Status: Enabled
            ExpirationInDays: 9
            Prefix: {prefix}
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.mark.parametrize(
    "prefix, definitions",
    [
        ('try(format("%.1f/", 1), "")', ""),
        ('try(local.broken, "")', "locals { broken = {}.a }"),
        ('try(var.days, "")', 'variable "days" {\ntype = number\ndefault = "soon"\n}'),
        ('try(lookup({ a = "" }, "a", data.x.y.z), "tmp/")', ""),
        ('can(false && {}.a) ? "" : "tmp/"', ""),
        ("var.rule.prefix", 'variable "rule" {\ntype = object({ prefix = string })\ndefault = {}\n}'),
        ('try(aws_s3_bucket.b.arn, "")', 'resource "aws_s3_bucket" "b" {}'),
    ],
)
def test_a_doubt_never_becomes_the_whole_bucket(prefix, definitions):
    assert "`prefix` cannot be resolved" in refusal(terraform(prefix) + definitions)


def test_what_the_table_does_not_need_may_stay_unknown():
    definitions = 'locals {\nsettings = { prefix = "in/", key = aws_kms_key.a.arn, share = 1 / 3 * 3 }\n}'
    unused = 'dynamic "transition" {\nfor_each = false ? data.x.y.steps : []\ncontent {}\n}'
    rule = only_rule(terraform('try(local.settings.prefix, "")', "true ? 30 : data.x.y.days", unused) + definitions)
    assert rule == {"id": "a", "prefix": "in/", "expiration": {"days": 30}}


@pytest.mark.parametrize(
    "name",
    [
        "one(aws_s3_bucket.b[*].id)",
        'element(concat(aws_s3_bucket.b.*.id, [""]), 0)',
        'try(aws_s3_bucket.b[1].id, aws_s3_bucket.b[0].bucket, "")',
    ],
)
def test_a_counted_bucket_is_found_through_splats(name):
    text = terraform().replace('"data"', name) + 'resource "aws_s3_bucket" "b" {\ncount = 1\nbucket = "logs"\n}'
    assert table(text)["buckets"][0]["match"] == {"name": "logs"}


def test_a_set_of_objects_makes_dynamic_blocks():
    text = configuration(
        'dynamic "rule" {\nfor_each = toset([{ p = "b/" }, { p = "a/" }, { p = "b/" }])\ncontent {\nstatus = "Enabled"\n'
        "filter { prefix = rule.key.p }\nexpiration { days = 1 }\n}\n}"
    )
    assert sorted(rule["prefix"] for rule in table(text)["buckets"][0]["lifecycle"]) == ["a/", "b/"]


def test_an_empty_heredoc_does_not_swallow_what_follows():
    text = "locals {\na = <<EOT\nEOT\nprefix = chomp(<<EOT\nin/\nEOT\n)\n}\n"
    assert only_rule(text + terraform('"${local.a}${local.prefix}"'))["prefix"] == "in/"


def test_numbers_in_a_json_variable_file_are_numbers(tmp_path):
    files = {"main.tf": terraform('"v${var.n}/"') + 'variable "n" {}', "terraform.tfvars.json": '{"n": 1.0}'}
    assert "prefix: v1/" in cli("import", write(tmp_path, files), env=NOWHERE).stdout


@pytest.mark.parametrize(
    "tags",
    ['tags {\n"a:b" = "1"\nc = "2"\n}', 'tags { "a:b" = "1", "c" = "2" }', 'tags { # }\n"a:b" = "${1}"\n"c" = 2\n}'],
)
def test_terraform_0_11_maps_are_read(tags):
    text = """
        variable "days" {
          type = "map"
          default { "live" = 9 }
        }
        resource "aws_s3_bucket" "a" {
          bucket = "data"
          lifecycle_rule {
            enabled = true
            %s
            expiration { days = "${lookup(var.days, "live")}" }
          }
        }"""
    rule = only_rule(text % tags)
    assert (rule["tags"], rule["expiration"]) == ({"a:b": "1", "c": "2"}, {"days": 9})


def test_repeated_blocks_named_tags_stay_blocks():
    other = 'resource "other_thing" "a" {\n%s}\n' % ('tags {\nkey = "a"\nvalue = "b"\n}\n' * 2)
    assert only_rule(terraform() + other)["prefix"] == "tmp/"


def test_every_value_of_a_repeated_target_key_is_kept():
    (imported,) = table(policy("".join(f'waitfor = "v{n}"\n' for n in range(3))))["snapshot_policies"]
    assert imported["target_tags"] == {"waitfor": ["v0", "v1", "v2"]}


def test_the_workspace_reaches_local_modules(tmp_path):
    write(tmp_path, {"main.tf": 'module "a" { source = "./a" }', "a/main.tf": terraform('"${terraform.workspace}/"')})
    assert "prefix: live/" in cli("import", tmp_path, "--var", "terraform.workspace=live", env=NOWHERE).stdout


@pytest.mark.parametrize(
    "text, name",
    [
        (terraform('"${terraform.workspace}/"'), "terraform.workspace"),
        (terraform('"${lower(var.scope)}/"') + 'variable "scope" {}', "scope"),
        (stack("!Sub ${AWS::Region}/"), "AWS::Region"),
        (stack("!Join ['', [!Ref AWS::AccountId, /]]"), "AWS::AccountId"),
        (stack("!Sub ['${A}/', {A: {Ref: AWS::StackName}}]"), "AWS::StackName"),
        (stack("!Sub ${Queue}/"), "Queue"),
        (stack("!Sub ${Queue.QueueName}/"), "Queue.QueueName"),
        (stack("!Join ['', [!GetAtt Queue.QueueName, /]]"), "Queue.QueueName"),
        (stack("!Join ['', [{'Fn::GetAtt': [Queue, QueueName]}, /]]"), "Queue.QueueName"),
        (stack("!Sub ${Env}/", "Parameters: {Env: {Type: String}}"), "Env"),
    ],
)
def test_an_error_names_the_var_that_mends_it(text, name):
    assert f"--var {name}=VALUE" in refusal(text)
    assert only_rule(text, "--var", f"{name}=given")["prefix"] == "given/"


@pytest.mark.parametrize(
    "text",
    [
        terraform("data.x.y.z"),
        terraform("uuid()"),
        terraform("local.absent"),
        terraform("{}.a"),
        stack("!ImportValue p"),
        stack("!Ref Misspelt"),
        stack("'{{resolve:ssm:p}}'"),
    ],
)
def test_var_is_not_offered_where_it_would_not_help(text):
    assert "--var" not in refusal(text)


def test_var_is_not_offered_for_a_modules_own_variable(tmp_path):
    write(tmp_path, {"main.tf": 'module "a" { source = "./a" }', "a/main.tf": terraform("var.p") + 'variable "p" {}'})
    said = cli("import", tmp_path, env=NOWHERE, code=1).stderr
    assert "var.p has no value" in said and "--var" not in said


def test_a_misspelt_var_is_refused():
    assert "`AWS::Regoin`" in refusal(stack(), "--var", "AWS::Regoin=x")
    assert "`sco`" in refusal(terraform('"a/"') + "locals { a = var.scope }", "--var", "sco=x")


def test_var_names_a_bucket_that_cloudformation_named():
    assert "--var Data=VALUE" in refusal(stack(name=""))
    assert table(stack(name=""), "--var", "Data=app-data-1x")["buckets"][0]["match"] == {"name": "app-data-1x"}


def provider(tags, alias=""):
    return 'provider "aws" {\n%s\ndefault_tags {\ntags = %s\n}\n}\n' % (alias and f'alias = "{alias}"', tags)


def activation(name, more=""):
    return 'resource "aws_ssm_activation" "%s" {\nname = "%s"\n%s\n}\n' % (name, name, more)


def test_default_tags_follow_aliases_and_modules(tmp_path):
    root = provider('{ Fleet = "main", Site = "any" }') + provider("{ Fleet = var.west }", "west")
    root += 'variable "west" { default = "west" }\n'
    root += activation("own", 'tags = { Site = "north" }') + activation("aliased", "provider = aws.west")
    root += 'module "inherits" { source = "./plain" }\n'
    root += 'module "given" {\nsource = "./two"\nproviders = { aws = aws.west, aws.other = aws }\n}\n'
    two = 'provider "aws" { alias = "other" }\n' + activation("first") + activation("second", 'provider = "aws.other"')
    write(tmp_path, {"main.tf": root, "plain/main.tf": activation("inner"), "two/main.tf": two})
    rules = yaml.safe_load(cli("import", tmp_path, env=NOWHERE).stdout)["managed_instances"]
    assert {rule["match"]["activation_name"]: rule["tags"] for rule in rules} == {
        "own": {"Fleet": "main", "Site": "north"},
        "aliased": {"Fleet": "west"},
        "inner": {"Fleet": "main", "Site": "any"},
        "first": {"Fleet": "west"},
        "second": {"Fleet": "main", "Site": "any"},
    }


def policy(target_tags="a = 1", more=""):
    return """resource "aws_dlm_lifecycle_policy" "a" {
        %s
        policy_details {
          resource_types = ["VOLUME"]
          target_tags = {
            %s
          }
          schedule {
            name = "s"
            create_rule { interval = 24 }
            retain_rule { count = 1 }
          }
        }
      }
    """ % (more, target_tags)


def test_a_policy_gets_default_tags_from_files_and_from_state():
    text = provider('{ Fleet = "main" }') + policy(more='tags = { Team = "maps" }')
    assert table(text)["snapshot_policies"][0]["tags"] == {"Fleet": "main", "Team": "maps"}
    schedule = {"name": "s", "create_rule": [{"interval": 24}], "retain_rule": [{"count": 1}]}
    details = {"resource_types": ["VOLUME"], "target_tags": {"a": "b"}, "schedule": [schedule]}
    values = {"tags": {}, "tags_all": {"Fleet": "main"}, "policy_details": [details]}
    resources = [{"type": "aws_dlm_lifecycle_policy", "name": "a", "values": values}]
    state = {"format_version": "1.0", "values": {"root_module": {"resources": resources}}}
    assert table(json.dumps(state))["snapshot_policies"][0]["tags"] == {"Fleet": "main"}


def test_default_tags_that_cannot_be_known_are_not_dropped_in_silence():
    assert "--var tags=VALUE" in refusal(provider("var.tags") + 'variable "tags" {}\n' + activation("a"))
    assert "no `default_tags`" in run(activation("a", "provider = aws.west\ntags = { a = 1 }")).stderr
    assert only_rule(provider("var.tags") + terraform())["prefix"] == "tmp/"


@pytest.mark.parametrize(
    "text, warned",
    [
        (terraform() + 'resource "aws_s3_bucket" "b" { tags = { a = 1 } }', True),
        (terraform() + provider("{ a = 1 }") + 'resource "aws_s3_bucket" "b" {}', True),
        (terraform() + 'module "b" {\nsource = "terraform-aws-modules/s3-bucket/aws"\ntags = var.tags\n}', True),
        (stack(name="BucketName: data\n      Tags: [{Key: a, Value: b}]"), True),
        (terraform() + 'resource "aws_s3_bucket" "b" { tags = {} }', False),
        (stack(), False),
    ],
)
def test_a_buckets_tags_are_left_out_with_a_warning(text, warned):
    assert ("the tags of this bucket are left out" in run(text).stderr) == warned


@pytest.mark.parametrize(
    "text",
    [
        terraform('"tmp/ # HERE'),
        terraform(days="1 + # HERE"),
        "locals {\nl = [\n{\na = 1\nb! = 2 # HERE\n},\n]\n}\n",
        "locals {\nl = f(\n[\n{\na = 1\nb & = 2 # HERE\n},\n]\n)\n}\n",
        "locals {\nl = {\na = 1\nHERE\nc = 3\n}\n}\n",
        "locals {\nl = <<HERE\na\n}\n",
        "locals {\nm = { a = 1, a = 2, a = 3 }\nl = {}\n}\n" + terraform("local.l.a # HERE"),
        terraform("local.p") + 'locals {\np = join("/", [\n"a",\nupper([]), # HERE\n])\n}',
        terraform(more='transition {\ndays = 1\nstorage_class = "GLACER" # HERE\n}'),
        terraform(days="-1 # HERE"),
        terraform(more='filter { # HERE\nprefix = "b/"\n}'),
        terraform(more='dynamic "transition" {\nfor_each = 3 # HERE\ncontent {}\n}'),
        terraform(more='dynamic "transition" {\nfor_each = []\ndays = 1 # HERE\ncontent {}\n}'),
        terraform().replace('bucket = "data"', 'bucket = "data"\ncount = "many" # HERE'),
        terraform().replace('"data"', "data.x.y.id # HERE"),
        policy().replace("interval = 24 }", "\ninterval = 5 # HERE\n}"),
        stack().replace("InDays: 9", "InDays: 0 # HERE"),
        stack("!Join\n              - ''\n              - - a\n                - [b] # HERE"),
    ],
)
def test_an_error_points_at_the_faulty_line(text):
    line = text[: text.index("HERE")].count("\n") + 1
    assert f"error: <stdin>:{line}:" in refusal(text)


@pytest.mark.parametrize("step", ["(X)", "{ a = X }", '"${X}"', "a[X]", "[for a in X : 1]"])
def test_a_fault_inside_nested_chains_of_operators_is_found_at_once(step):
    chains = "locals {\nm = { a = 1, a = 2 }\nl = %s\n}\n" % nested(f"1 + 1 + {step}", "INNERMOST", 40)
    assert "error: <stdin>:3:" in refusal(chains.replace("INNERMOST", "1 & 1"))
    assert only_rule(chains.replace("INNERMOST", "f({ a = 1, a = 2 }, b[*])") + terraform())["prefix"] == "tmp/"


@pytest.mark.parametrize("name", ["override.tofu", "days_override.tofu", "override.tofu.json", "override.tf.json"])
def test_an_override_file_beside_the_named_one_is_not_passed_over(name, tmp_path):
    write(tmp_path, {"main.tf": terraform(), name: "{}" if name.endswith(".json") else ""})
    assert "not merged" in cli("import", tmp_path / "main.tf", env=NOWHERE, code=1).stderr


def test_opentofus_json_in_a_folder_is_not_passed_over(tmp_path):
    write(tmp_path, {"main.tf": terraform(), "more.tofu.json": "{}"})
    assert "not merged" in cli("import", tmp_path, env=NOWHERE, code=1).stderr


def uncommented(printed):
    return printed.replace("\n        # expire_existing: ", "\n        expire_existing: ")


def consents(printed):
    """Uncomments the `expire_existing` lines in an imported table, and returns the value for each lifecycle rule."""
    rules = yaml.safe_load(uncommented(printed))["buckets"]
    return [each.get("expire_existing") for rule in rules for each in rule["lifecycle"]]


def test_each_deleting_rule_is_offered_its_consent_and_never_given_it():
    awkward = 'a: "b" #c}, \u2028${x}\\'
    tags = [{"Key": "expire_existing", "Value": "0"}]
    narrow = {"And": {"Prefix": awkward, "Tags": tags, "ObjectSizeGreaterThan": 1, "ObjectSizeLessThan": 9}}
    rules = [
        {"Filter": narrow, "Expiration": {"Days": 30}, "NoncurrentVersionExpiration": {"NoncurrentDays": 7}},
        {"Filter": {"Prefix": "z/"}, "Expiration": {"Date": "2040-01-01T00:00:00Z"}},
        {"Filter": {}, "Expiration": {"ExpiredObjectDeleteMarker": True}},
        {"Filter": {}, "Transitions": [{"Days": 30, "StorageClass": "STANDARD_IA"}]},
        {"Filter": {}, "Expiration": {"Days": 1}, "Status": "Disabled"},
    ]
    printed = run(json.dumps({"Rules": [{"Status": "Enabled"} | rule for rule in rules]}), "--bucket", "*-logs").stdout
    covers = {
        "prefix": awkward.replace("${", "$${"),
        "tags": {"expire_existing": "0"},
        "object_size_greater_than": 1,
        "object_size_less_than": 9,
    }
    assert consents(printed) == [
        {"buckets": "*-logs", "min_days": 30, "min_noncurrent_days": 7, "covers": covers},
        {"buckets": "*-logs", "min_days": 0, "covers": {"prefix": "z/"}},
        None,
        None,
        None,
    ]
    assert not any("expire_existing" in rule for rule in yaml.safe_load(printed)["buckets"][0]["lifecycle"])
    assert cli("validate", "-", env=NOWHERE, stdin=printed).stderr == ""


@pytest.mark.parametrize(
    "scope",
    [
        {},
        {"ObjectSizeGreaterThan": 0},
        {"Prefix": 'a: "b" #c}, \u2028${x} $${y} ü\\'},
        {"Prefix": "010"},
        {"Tag": {"Key": "null", "Value": ""}},
        {"And": {"Prefix": " ", "ObjectSizeGreaterThan": 0}},
        {"And": {"Tags": [{"Key": "key", "Value": "NO"}, {"Key": "a: b", "Value": "1.10"}], "ObjectSizeLessThan": 9}},
    ],
)
def test_the_offered_consent_releases_its_rule_on_old_data(scope, tmp_path):
    rule = {"ID": "x", "Status": "Enabled", "Filter": scope, "Expiration": {"Days": 30}}
    printed = run(json.dumps({"Bucket": "data", "Rules": [rule]})).stdout
    account = {"version": 1, "account_id": "111122223333", "region": "eu-north-1"}
    write(tmp_path, {"account.json": json.dumps(account | {"buckets": {"data": {"contents": "old"}}})})

    def planned(rules):
        flags = ("--offline", tmp_path / "account.json", "--rules", "-", "--json")
        (bucket,) = json.loads(cli("plan", *flags, env=NOWHERE, stdin=rules, code=None).stdout)["resources"]
        return bucket

    held = planned(printed)
    assert (held["status"], held["changes"]) == ("held", [])
    assert cli("validate", "-", env=NOWHERE, stdin=uncommented(printed)).stderr == ""
    released = planned(uncommented(printed))
    assert released["status"] != "held"
    assert [change["deletes_data"] for change in released["changes"]] == [True]


def doubling(first, step, times=60):
    """Returns Terraform whose lifecycle prefix depends on a long chain of locals.

    Each local is the expression `step`, with X replaced by the previous local.
    """
    steps = "".join(f"l{n + 1} = {step.replace('X', f'local.l{n}')}\n" for n in range(times))
    return f"locals {{\nl0 = {first}\n{steps}}}\n" + terraform(f"jsonencode(local.l{times})")


def nested(step, innermost, times):
    for _ in range(times):
        innermost = step.replace("X", innermost)
    return innermost


def many_buckets(rule, rules):
    body = 'dynamic "rule" {\nfor_each = range(%d)\ncontent {\nstatus = "Enabled"\n%s\n}\n}' % (rules, rule)
    return configuration(body, 'count = 5000\nbucket = "data-${count.index}"')


STEPS = "limit of 1000000 steps"
LEVELS = "limit of 200 levels"
LONG = 'join("", [for n in range(1000) : "%s"])' % ("a" * 100)
LARGE_RULE = 'prefix = "${count.index}/${rule.key}/%s"\nexpiration { days = 9 }' % ("a" * 900)
CONDITIONS = "".join(f"  C{n + 1}: !And [!Condition C{n}, !Condition C{n}]\n" for n in range(60))
EXPANDING = {
    "dynamic": (configuration(nested('dynamic "rule" {\nfor_each = range(999)\ncontent {\nX\n}\n}', "", 4)), STEPS),
    "for": (terraform(nested("[for n in range(999) : X]", "1", 4)), STEPS),
    "for that keeps nothing": (terraform(nested("[for n in range(999) : 1 if X == 1]", "1", 4)), STEPS),
    "for under try": (terraform('try(%s, "")' % nested("[for n in range(999) : X]", "1", 4)), STEPS),
    "template": (doubling('"ab"', '"${X}${X}"'), STEPS),
    "tuple": (doubling("1", "[X, X]"), STEPS),
    "concat": (doubling("[1]", "concat(X, X)"), STEPS),
    "flatten": (doubling("[1]", "flatten([X, X])"), STEPS),
    "key": (doubling('"ab"', "jsonencode({ (X) = X })", 40), STEPS),
    "type": (doubling("1", "true ? null : [X, X]"), STEPS),
    "join": (doubling(LONG, "join(X, range(999))", 3), STEPS),
    "split": (doubling(LONG, 'split("", join("", [X, X, X, X, X, X, X, X]))', 1), STEPS),
    "replace": (doubling(LONG, 'replace(X, "a", X)', 2), STEPS),
    "regex": (doubling(LONG, 'replace(X, "/a*b|a/", "b")', 1), STEPS),
    "format": (terraform('format("%9999999999s", "a")'), STEPS),
    "formatlist": (doubling(LONG, 'formatlist("%s%s", X, range(999))', 1), STEPS),
    "setproduct": (terraform("setproduct(range(999), range(999), range(999))"), STEPS),
    "toset": (terraform("[for n in range(999) : toset([for m in range(999) : [m]])]"), STEPS),
    "range": (terraform("range(1e12)"), "limit of 1024 values"),
    "chain": (doubling("1", "X", 999), LEVELS),
    "circle": (terraform("local.a") + 'locals { a = "${local.a}${local.a}" }', LEVELS),
    "optional": (
        terraform("var.a")
        + 'variable "a" {\ndefault = {}\ntype = %s\n}'
        % nested("object({ a = optional(list(X), [{}, {}, {}, {}, {}]) })", "object({})", 12),
        STEPS,
    ),
    "count": (terraform().replace("bucket =", "count = 1e9\nbucket ="), "limit of 5000 instances"),
    "count of rules": (many_buckets("expiration { days = rule.key + 1 }", 999), STEPS),
    "table": (many_buckets(LARGE_RULE, 4).replace("5000", "200"), "limit of 1 MiB"),
    "rules": (many_buckets("", 1001).replace("5000", "1"), "limit is 1000 lifecycle rules"),
    "policies": (policy(more="count = 2000"), "limit is 100 policies"),
    "module": ('module "a" {\nsource = "./"\ncount = 5000\n}\n', "limit of 20 levels"),
    "repeated keys": (policy("".join(f"a = {n}\n" for n in range(9000))), "limit of 200 repeated keys"),
    "keys": (policy("".join(f"a{n} = 1\n" for n in range(50000))), "limit of 5000 keys"),
    "Fn::Sub": (stack(nested("!Sub ['${A}${A}${A}${A}${A}${A}${A}${A}', {A: X}]", "a", 12)), STEPS),
    "Fn::Join": (stack(nested("!Join [X, [%s]]" % ("a," * 99), "a", 12)), STEPS),
    "Fn::Split": (stack(nested("!Join [%s, !Split [a, X]]" % ("a" * 99), "a", 6)), STEPS),
    "conditions": (stack("!If [C60, a, b]", "Conditions:\n  C0: !Equals [a, a]\n" + CONDITIONS), STEPS),
    "parameters": (stack("!Ref A", "Parameters: {A: {Default: !Sub '${A}${A}'}}"), LEVELS),
}


def within_512_mib(path):
    return subprocess.run(
        [CLI, "import", path],
        env=NOWHERE,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29)),
    )


@pytest.mark.parametrize("name", EXPANDING)
def test_a_small_source_that_expands_is_refused_by_a_named_limit(name, tmp_path):
    text, limit = EXPANDING[name]
    path = tmp_path / ("stack.yaml" if "Resources:" in text else "main.tf")
    path.write_text(text)
    done = within_512_mib(path)
    assert (done.returncode, done.stdout) == (1, "")
    assert limit in done.stderr


def test_modules_that_multiply_are_refused(tmp_path):
    files = {f"{n}/main.tf": 'module "a" {\nsource = "../%d"\ncount = 99\n}' % (n + 1) for n in range(9)}
    done = within_512_mib(write(tmp_path, files | {"9/main.tf": "locals {}"}) / "0")
    assert done.returncode == 1 and STEPS in done.stderr


def test_a_large_honest_source_is_within_the_limits():
    text = many_buckets('id = "r${rule.key}"\nprefix = "${rule.key}/"\nexpiration { days = 9 }', 5)
    (rule,) = table(text.replace("5000", "1000"))["buckets"]
    assert (len(rule["match"]["name"]), len(rule["lifecycle"])) == (1000, 5)
