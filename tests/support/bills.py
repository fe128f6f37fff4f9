"""Generates AWS billing exports with DuckDB, and adds them up in SQL as a check on tagwright's own sums."""

import json
import re

import duckdb

HOME, MEMBER, REGION = "111122223333", "044455556666", "eu-north-1"
PARTS = ("compliant", "noncompliant", "unknown", "not_audited", "no_resource")
RULES = """version: 1
buckets: [{name: buckets, require_tags: {Owner: '?*'}}]
resources: [{name: others, types: [ec2:instance, ec2:volume, sqs], require_tags: {Owner: '?*'}}]
"""
# Each type's product code, its ID in the account, and its ID in the bill.
TYPES = {
    "ec2:instance": ("AmazonEC2", "i-{:017x}", "{id}"),
    "ec2:volume": ("AmazonEC2", "vol-{:017x}", "{id}"),
    "sqs": ("AWSQueueService", "queue-{}", "arn:aws:sqs:{region}:{account}:{id}"),
    "buckets": ("AmazonS3", "data-{}", "{id}"),
}
USAGE = ["Usage"] * 60 + ["DiscountedUsage"] * 8 + ["SavingsPlanCoveredUsage"] * 12
OTHER = ["SavingsPlanNegation"] * 12 + ["SavingsPlanRecurringFee", "SavingsPlanUpfrontFee", "RIFee", "Fee", "Tax"]
OTHER += ["Credit", "Refund", "EdpDiscount"]

# The columns under their legacy names, each with the SQL for its value. `line` is a number, and `cost` is random.
COLUMNS = {
    "identity/LineItemId": "md5(line::VARCHAR) || left(md5(cost::VARCHAR), 20)",
    "bill/BillingPeriodStartDate": "period",
    "lineItem/UsageAccountId": "account",
    "lineItem/LineItemType": "type",
    "lineItem/UsageStartDate": "period + INTERVAL (line % 672) HOUR",
    "lineItem/ProductCode": "if(type = 'Refund' AND line % 2 = 0, 'ComputeSavingsPlans', service)",
    "lineItem/Operation": "if(type = 'Usage' AND line % 50 = 0, 'EKSPod-EC2', 'RunInstances')",
    "lineItem/ResourceId": "if(type IN ('Tax', 'Credit'), NULL, id)",
    "lineItem/UsageAmount": "round(cost * 7, 6)",
    "lineItem/CurrencyCode": "'USD'",
    "lineItem/UnblendedCost": """CASE WHEN type = 'DiscountedUsage' THEN 0
        WHEN type IN ('SavingsPlanNegation', 'Credit', 'Refund', 'EdpDiscount') THEN -cost ELSE cost END""",
    "lineItem/LineItemDescription": "'$0.0' || number % 90 || ' per \"unit\", on demand, for ' || service",
    "reservation/ReservationARN": """if(type IN ('DiscountedUsage', 'RIFee') OR type = 'Fee' AND line % 2 = 0,
        'arn:aws:ec2:eu-north-1:' || account || ':reserved-instances/1', NULL)""",
    "reservation/EffectiveCost": "if(type = 'DiscountedUsage', round(cost * 0.6, 10), NULL)",
    "reservation/UnusedAmortizedUpfrontFeeForBillingPeriod": "if(type = 'RIFee', round(cost * 0.1, 10), NULL)",
    "reservation/UnusedRecurringFee": "if(type = 'RIFee', round(cost * 0.2, 10), NULL)",
    "savingsPlan/SavingsPlanEffectiveCost": "if(type = 'SavingsPlanCoveredUsage', round(cost * 0.7, 10), NULL)",
    "savingsPlan/TotalCommitmentToDate": "if(type = 'SavingsPlanRecurringFee', cost, NULL)",
    "savingsPlan/UsedCommitment": "if(type = 'SavingsPlanRecurringFee', round(cost * 0.9, 10), NULL)",
    "resourceTags": "MAP {'user_team': 'team-' || number % 40, 'user_name': 'app-' || number}",
}
AMORTIZED = """CASE
    WHEN line_item_operation IN ('EKSPod-EC2', 'ECSTask-EC2') THEN 0
    WHEN line_item_line_item_type = 'DiscountedUsage' THEN reservation_effective_cost::DOUBLE
    WHEN line_item_line_item_type = 'SavingsPlanCoveredUsage' THEN savings_plan_savings_plan_effective_cost::DOUBLE
    WHEN line_item_line_item_type = 'RIFee'
        THEN reservation_unused_amortized_upfront_fee_for_billing_period::DOUBLE
            + reservation_unused_recurring_fee::DOUBLE
    WHEN line_item_line_item_type = 'SavingsPlanRecurringFee'
        THEN savings_plan_total_commitment_to_date::DOUBLE - savings_plan_used_commitment::DOUBLE
    WHEN line_item_line_item_type IN ('SavingsPlanNegation', 'SavingsPlanUpfrontFee') THEN 0
    WHEN line_item_line_item_type = 'Refund' AND line_item_product_code = 'ComputeSavingsPlans' THEN 0
    WHEN line_item_line_item_type = 'Fee' AND reservation_reservation_a_r_n <> '' THEN 0
    ELSE line_item_unblended_cost::DOUBLE END"""
IS_USAGE = "line_item_line_item_type IN ('Usage', 'DiscountedUsage', 'SavingsPlanCoveredUsage')"
IS_UNUSED = "line_item_line_item_type IN ('RIFee', 'SavingsPlanRecurringFee')"
FOCUS = f"""line_item_unblended_cost AS BilledCost, line_item_currency_code AS BillingCurrency,
    bill_billing_period_start_date AS BillingPeriodStart,
    CASE WHEN {IS_USAGE} OR {IS_UNUSED} THEN 'Usage'
        WHEN line_item_line_item_type IN ('Tax', 'Credit') THEN line_item_line_item_type
        ELSE 'Purchase' END AS ChargeCategory,
    line_item_line_item_description AS ChargeDescription, if({IS_UNUSED}, 'Unused', NULL) AS CommitmentDiscountStatus,
    {AMORTIZED} AS EffectiveCost, line_item_resource_id AS ResourceId, line_item_usage_account_id AS SubAccountId,
    resource_tags AS Tags, line_item_product_code AS x_ServiceCode"""


def underscored(name):
    """Converts a legacy column name to its form in CUR 2.0, by the rule that AWS documents."""
    return re.sub("[^a-z0-9]+", "_", re.sub("([A-Z])", r"_\1", name).lower())


def write_account(folder, count=40, locked_member=False):
    """Writes an offline account with `count` resources, and returns the CLI flags that audit it.

    Also writes billed.json, which lists each ID in the bill with the part of the spend that it belongs to. With
    `locked_member`, some IDs are in an account that the audit cannot enter.
    """
    groups, billed = {name: {} for name in TYPES}, []
    for number in range(count * 2):
        name = list(TYPES)[number % len(TYPES)]
        service, own_form, billed_form = TYPES[name]
        id, account, part = own_form.format(number), HOME, "not_audited"
        if number < count:
            part = "compliant" if number % 3 else "noncompliant"
            groups[name][id] = {"tags": {"Owner": "maps"} if part == "compliant" else {}}
        elif number % 5 == 0:
            id, billed_form, part = "", "", "no_resource"
        elif number % 5 == 1:
            account, part = MEMBER, "unknown" if locked_member else "not_audited"
        id = billed_form.format(id=id, region=REGION, account=account)
        billed.append({"number": number, "account": account, "service": service, "id": id or None, "part": part})
    offline = {"version": 1, "account_id": HOME, "region": REGION, "buckets": groups.pop("buckets")}
    offline |= {"resources": groups, "organization": {HOME: {"name": "home"}, MEMBER: {"has_role": False}}}
    (folder / "account.json").write_text(json.dumps(offline))
    (folder / "billed.json").write_text(json.dumps(billed))
    (folder / "rules.yaml").write_text(RULES + (f"accounts: {{regions: {REGION}}}\n" if locked_member else ""))
    return ["--offline", str(folder / "account.json"), "--rules", str(folder / "rules.yaml")]


def write_bill(path, folder, export="cur2", lines=2000, seed=1, month="2026-11", more_columns=None):
    """Writes one file of a `legacy`, `cur2` or `focus` export, for the account in `folder`.

    The end of the file's name chooses CSV, gzipped CSV or Parquet. `more_columns` adds or replaces columns.
    """
    is_parquet = path.suffix == ".parquet"
    values = COLUMNS | (more_columns or {})
    # The legacy report keeps its own column names only in CSV.
    spell = str if export == "legacy" and not is_parquet else underscored
    if export == "legacy":
        values["resourceTags/user:Team"] = f"({values.pop('resourceTags')})['user_team']"
        values["lineItem/ResourceId"] = f"coalesce({values['lineItem/ResourceId']}, '')"
    elif not is_parquet:
        values["resourceTags"] = f"to_json({values['resourceTags']})"
    query = f"""
        WITH billed AS (FROM '{folder / "billed.json"}'), drawn AS (
            SELECT range AS line, TIMESTAMP '{month}-01' AS period,
                hash(range, {seed}, 'resource') % (SELECT count(*) FROM billed) AS number,
                {USAGE + OTHER}[1 + (hash(range, {seed}, 'type') % {len(USAGE + OTHER)})::INT] AS type,
                round(pow(10, hash(range, {seed}, 'cost') % 70000 / 10000 - 5), 10) AS cost
            FROM range({lines}))
        SELECT {", ".join(f'{value} AS "{spell(name)}"' for name, value in values.items())}
        FROM drawn JOIN billed USING (number) ORDER BY line"""
    query = f"SELECT {FOCUS} FROM ({query})" if export == "focus" else query
    path.parent.mkdir(parents=True, exist_ok=True)
    with duckdb.connect() as database:
        if is_parquet:
            dates = [name for name, kind, *_ in database.sql(f"DESCRIBE {query}").fetchall() if kind == "TIMESTAMP"]
            in_milliseconds = ", ".join(f"{name}::TIMESTAMP_MS AS {name}" for name in dates)
            database.sql(f"COPY (SELECT * REPLACE ({in_milliseconds}) FROM ({query})) TO '{path}' (COMPRESSION snappy)")
        else:
            database.sql(f"COPY ({query}) TO '{path}' (FORMAT csv, TIMESTAMPFORMAT '%Y-%m-%dT%H:%M:%SZ')")
    return path


def sums_in_sql(paths, folder):
    """Returns the files' `total`, `other` and five parts, as DuckDB computes them on one thread."""
    files = [str(path) for path in paths]
    with duckdb.connect(config={"threads": 1}) as database:
        database.sql("SET enable_progress_bar = false")
        if files[0].endswith(".parquet"):
            source = f"read_parquet({files}, hive_partitioning = false)"
        else:
            source = f"""read_csv({files}, hive_partitioning = false, all_varchar = true, quote = '"', escape = '"')"""
        names = database.sql(f"FROM {source}").columns
        renamed = ", ".join(f'"{name}" AS {underscored(name)}' if "/" in name else f'"{name}"' for name in names)
        if "EffectiveCost" in names:
            is_usage = "ChargeCategory = 'Usage' AND CommitmentDiscountStatus IS DISTINCT FROM 'Unused'"
            line = f"SubAccountId, ResourceId, {is_usage}, sum(EffectiveCost::DOUBLE)"
        else:
            line = f"line_item_usage_account_id, line_item_resource_id, {IS_USAGE}, sum({AMORTIZED})"
        rows = database.sql(f"""
            SELECT CASE WHEN NOT is_usage THEN 'other' WHEN coalesce(id, '') = '' THEN 'no_resource' ELSE part END,
                sum(cost)
            FROM (SELECT {line} FROM (SELECT {renamed} FROM {source}) GROUP BY ALL) sums(account, id, is_usage, cost)
            LEFT JOIN '{folder / "billed.json"}' USING (account, id) GROUP BY ALL""").fetchall()
    sums = dict.fromkeys([*PARTS, "other"], 0.0) | dict(rows)
    return sums | {"total": sum(sums[part] for part in PARTS)}


def differences(spend, expected):
    """Returns the sums that differ by half a cent or more."""
    return {name: (spend[name], amount) for name, amount in expected.items() if abs(spend[name] - amount) >= 0.005}
