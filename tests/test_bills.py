"""Tests that `audit --costs` counts each line of a bill once, and refuses a bill that is damaged or partial."""

import gzip
import json
import shutil

import pyarrow.parquet
import pytest
from support.bills import MEMBER, PARTS, REGION, differences, sums_in_sql, write_account, write_bill
from support.moto import beside_moto, moto
from support.programs import NOWHERE, cli

ENDINGS = ["csv", "csv.gz", "parquet"]
# The folder of a refresh's data, the folder of the current manifest, and how that manifest names a file.
LAYOUTS = {
    "legacy": ("20261101-20261201/{}", "20261101-20261201", "reportKeys", "exports/report/"),
    "cur2": (
        "data/BILLING_PERIOD=2026-11/{}",
        "metadata/BILLING_PERIOD=2026-11",
        "dataFiles",
        "s3://b/exports/report/",
    ),
}


class Bills:
    """An offline account, with ways to write its bills and to audit them."""

    def __init__(self, folder, **options):
        self.folder, self.flags = folder, write_account(folder, **options)

    def write(self, name, export="cur2", **options):
        return write_bill(self.folder / name, self.folder, export, **options)

    def refresh(self, export, name, seed, is_current=True):
        """Writes one refresh of an export under report/, as AWS does. Returns its two data files."""
        data, metadata, field, prefix = LAYOUTS[export]
        keys = [f"{data.format(name)}/report-{number}.csv.gz" for number in (1, 2)]
        for folder in [f"{metadata}/{name}", *([metadata] if is_current else [])]:
            manifest = self.folder / "report" / folder / "report-Manifest.json"
            manifest.parent.mkdir(parents=True, exist_ok=True)
            manifest.write_text(json.dumps({field: [prefix + key for key in keys]}))
        return [self.write(f"report/{key}", export, lines=200, seed=seed + at) for at, key in enumerate(keys)]

    def audit(self, paths, *more, code):
        costs = [word for path in paths for word in ("--costs", path)]
        return cli("audit", "--json", *self.flags, *costs, *more, env=NOWHERE, cwd=self.folder, code=code)

    def check(self, paths, counted, *more, code=0):
        """Checks that an audit of `paths` finds the sums that DuckDB finds in the files `counted`."""
        spend = json.loads(self.audit(paths, *more, code=code).stdout)["spend"]
        assert differences(spend, sums_in_sql(counted, self.folder)) == {}
        return spend

    def error(self, *paths):
        done = self.audit(paths, code=1)
        assert done.stdout == ""
        return done.stderr


@pytest.fixture
def bills(tmp_path):
    return Bills(tmp_path)


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("export", ["legacy", "cur2", "focus"])
def test_every_format_adds_up_as_in_duckdb(tmp_path, export, ending):
    bills = Bills(tmp_path, locked_member=True)
    # The Parquet reader takes 4,096 lines at a time, so this file needs two batches.
    bill = bills.write(f"bill.{ending}", export, lines=5000)
    # The exit code is 1 because the audit cannot enter the member.
    spend = bills.check([bill], [bill], code=1)
    assert (spend["month"], spend["currency"]) == ("2026-11", "USD")
    assert all(abs(spend[name]) > 1 for name in [*PARTS, "other"])


def test_a_query_result_with_decimals_and_numeric_accounts(tmp_path):
    bills = Bills(tmp_path, locked_member=True)
    signed = "if(type = 'Credit', -cost, cost)::DECIMAL(%d, 10)"
    for digits in (18, 38):
        columns = {"lineItem/UnblendedCost": signed % digits}
        plain = bills.write("plain.parquet", more_columns=columns)
        numeric = bills.write("numeric.parquet", more_columns=columns | {"lineItem/UsageAccountId": "account::BIGINT"})
        assert MEMBER.startswith("0")
        bills.check([numeric], [plain], code=1)


@pytest.mark.parametrize(
    "options",
    [
        {"row_group_size": 1500, "data_page_size": 100},
        {"data_page_version": "2.0", "data_page_size": 100},
        {"use_dictionary": False, "compression": "gzip"},
        # AWS's writer also starts a column with a dictionary, and changes to plain text when the dictionary is full.
        {"dictionary_pagesize_limit": 500, "version": "1.0", "use_deprecated_int96_timestamps": True},
        {"dictionary_pagesize_limit": 500},
    ],
    ids=["small pages", "second page format", "no dictionary", "full dictionary, old format", "full dictionary"],
)
def test_every_way_to_store_text_in_parquet_gives_the_same_sums(bills, options):
    first, rewritten = bills.write("first.parquet", lines=5000), bills.folder / "rewritten.parquet"
    pyarrow.parquet.write_table(pyarrow.parquet.read_table(first), rewritten, write_batch_size=50, **options)
    bills.check([rewritten], [first])


def test_every_member_of_a_gzip_file_is_read(bills):
    plain = bills.write("bill.csv")
    text, packed = plain.read_bytes(), bills.folder / "two.csv.gz"
    middle = text.index(b"\n", len(text) // 2) + 1
    packed.write_bytes(gzip.compress(text[:middle]) + gzip.compress(text[middle:]))
    bills.check([packed], [plain])


def test_the_newest_month_is_reported_unless_one_is_chosen(bills):
    months = ["2026-10", "2026-11", "2026-09"]
    files = [bills.write(f"bill/{at}.csv", month=month, seed=at, lines=200) for at, month in enumerate(months)]
    assert bills.check(["bill"], [files[1]])["month"] == "2026-11"
    assert bills.check(["bill"], [files[0]], "--month", "2026-10")["month"] == "2026-10"
    assert "no lines for 2026-08" in bills.audit(["bill"], "--month", "2026-08", code=1).stderr


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_cut_file_is_an_error(bills, ending):
    bills.write(f"bill/whole.{ending}", seed=2, lines=200)
    cut = bills.write(f"bill/cut.{ending}")
    content = cut.read_bytes()
    if ending == "csv":
        lengths = [30, content.index(b"\n", len(content) // 2) + 100, content.rindex(b",USD,")]
    else:
        lengths = [1, 3, 30, len(content) // 2, len(content) - 1]
    for length in lengths:
        cut.write_bytes(content[:length])
        assert f"cut.{ending}: " in bills.error("bill")


def test_a_csv_file_that_is_cut_in_its_last_cell_is_an_error(bills):
    bill = bills.write("bill.csv")
    content = bill.read_bytes()
    bill.write_bytes(content[: content.index(b"\n", len(content) // 2) - 5])
    assert "cut short" in bills.error(bill)


@pytest.mark.parametrize("ending", ["csv", "parquet"])
@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("lineItem/UnblendedCost", "if(line > 150, '1,50', '1.50')", "not a number"),
        ("lineItem/UnblendedCost", "if(line > 150, 'NaN'::DOUBLE, cost)", "not a cost"),
        ("lineItem/UnblendedCost", "if(line > 150, NULL, cost)", "line_item_unblended_cost is empty"),
        ("lineItem/CurrencyCode", "if(line = 150, 'EUR', 'USD')", "both USD and EUR"),
        ("lineItem/ResourceId", "''", "Include resource IDs"),
    ],
    ids=["comma", "nan", "no cost", "two currencies", "no ids"],
)
def test_a_bad_value_is_an_error(bills, ending, column, value, message):
    assert message in bills.error(bills.write(f"bill.{ending}", lines=200, more_columns={column: value}))


@pytest.mark.parametrize("column", ["line_item_resource_id", "savings_plan_savings_plan_effective_cost"])
def test_a_missing_column_is_an_error(bills, column):
    bill = bills.write("bill.csv", lines=200)
    bill.write_text(bill.read_text().replace(column, "renamed"))
    assert f"column {column}" in bills.error(bill)


@pytest.mark.parametrize("export", LAYOUTS)
def test_only_the_files_in_the_current_manifest_count(bills, export):
    bills.refresh(export, "earlier", seed=10)
    current = bills.refresh(export, "current", seed=20)
    bills.refresh(export, "unfinished", seed=30, is_current=False)
    shutil.copy(current[0], current[0].with_name("report-3.csv.gz"))
    bills.check(["report"], current)
    # The other refreshes have a file of the same name, which must not be read in its place.
    current[1].unlink()
    assert "current/report-2.csv.gz is missing" in bills.error("report")


@pytest.mark.parametrize("export", LAYOUTS)
def test_a_month_with_no_current_manifest_is_an_error(bills, export):
    bills.refresh(export, "unfinished", seed=10, is_current=False)
    assert "no current manifest for 2026-11" in bills.error("report")


def test_an_empty_file_is_an_error_unless_an_export_left_it_behind(bills):
    bill, empty = bills.write("bill/1.csv.gz", lines=200), bills.folder / "bill" / "2.csv.gz"
    empty.touch()
    bills.check(["bill"], [bill])
    assert "2.csv.gz: it is empty" in bills.error(bill, empty)


def test_a_manifest_among_downloads_hides_no_other_bill(bills):
    current = bills.write("downloads/report-00001.csv.gz", lines=200)
    (current.parent / "report-Manifest.json").write_text(json.dumps({"dataFiles": [f"s3://b/{current.name}"]}))
    bills.write("downloads/report-00002.csv.gz", lines=200, seed=2)
    bills.check(["downloads"], [current])
    december = bills.write("downloads/december.csv", lines=200, month="2026-12")
    bills.check(["downloads"], [december])


@pytest.mark.parametrize("other", ["b/cur-00001.csv.gz", "a/second-00001.csv.gz", "a/cur-00001.snappy.parquet"])
def test_the_names_of_loose_files_can_show_two_exports(bills, other):
    parts = [bills.write(f"bill/a/cur-0000{number}.csv.gz", lines=200, seed=number) for number in (1, 2)]
    bills.check(["bill"], parts)
    bills.write(f"bill/{other}", lines=200)
    assert "two exports" in bills.error("bill")


def test_an_export_that_lacks_the_month_is_named(bills):
    for name, month in (("late", "2026-10"), ("prompt", "2026-10"), ("prompt", "2026-11")):
        bills.write(f"{name}/data/BILLING_PERIOD={month}/part.csv", lines=200, month=month)
    notes = bills.audit(["late", "prompt"], code=0).stderr
    assert ("late has nothing for 2026-11" in notes, "prompt" in notes) == (True, False)


def test_a_folder_that_is_named_for_other_dates_is_not_a_month(bills):
    bill = bills.write("20261201-20261215/november.csv", lines=200)
    bills.check([bill], [bill], "--month", "2026-11")


def test_two_exports_of_one_month_are_an_error(bills):
    bills.refresh("cur2", "current", seed=10)
    shutil.copytree(bills.folder / "report", bills.folder / "copy" / "report")
    focus, loose = bills.write("focus.parquet", "focus", lines=200), bills.write("loose.csv", lines=200)
    for paths in (["report", "copy"], ["report", loose], [focus, loose]):
        assert "two exports" in bills.error(*paths)
    assert "both plain and gzipped" in bills.error(loose, bills.write("loose.csv.gz", lines=200))


def test_two_paths_to_one_file_count_once(bills):
    bill = bills.write("bill/part.csv", lines=200)
    bill.with_name("soft.csv").symlink_to(bill)
    bill.with_name("hard.csv").hardlink_to(bill)
    bill.with_name("loop").symlink_to(bill.parent)
    bills.check(["bill", bill, "bill/../bill/part.csv"], [bill])
    current = bills.refresh("cur2", "current", seed=10)
    bills.check(["report", "report/data", current[0]], current)


@pytest.mark.slow
def test_a_bill_in_s3(bills, aws):
    bills.refresh("cur2", "earlier", seed=10)
    current = bills.refresh("cur2", "current", seed=20)
    expected = sums_in_sql(current, bills.folder)
    (bills.folder / "rules.yaml").write_text("version: 1\nresources: [{name: a, types: sqs, require_tags: {A: b}}]")
    with moto() as server:
        s3 = server.client("s3")
        s3.create_bucket(Bucket="billing", CreateBucketConfiguration={"LocationConstraint": REGION})
        for file in (bills.folder / "report").rglob("report-*"):
            key = file.relative_to(bills.folder / "report")
            # The second export's name starts with the first one's, but it is in another folder.
            for name in ("report", "report-copy"):
                s3.put_object(Bucket="billing", Key=f"exports/{name}/{key}", Body=file.read_bytes())

        def audit(address, code):
            arguments = ["audit", "--json", "--rules", "rules.yaml", "--costs", address]
            return cli(*arguments, env=server.env | beside_moto(aws), cwd=bills.folder, code=code)

        spend = json.loads(audit("s3://billing/exports/report", 0).stdout)["spend"]
        assert differences(spend, {name: expected[name] for name in ("total", "other", "no_resource")}) == {}
        assert "has no CSV or Parquet file" in audit("s3://billing/elsewhere", 1).stderr
        s3.delete_object(Bucket="billing", Key=f"exports/{current[1].relative_to(bills.folder)}")
        assert "report-2.csv.gz is missing" in audit("s3://billing/exports/report/", 1).stderr
