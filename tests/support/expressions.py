"""Terraform expressions that the tests evaluate with both `tagwright import` and OpenTofu, to compare the results."""

import random
import re

DEFINITIONS = """
variable "flag" { default = "1" }
variable "nothing" { default = null }
variable "record" { default = { days = 12, prefix = "tmp/" } }
""" + "".join(
    f'variable "{name}" {{\n  type = {constraint}\n  default = {default}\n}}\n'
    for name, constraint, default in [
        ("text", "string", "30"),
        ("number", "number", '"007"'),
        ("on", "bool", '"true"'),
        ("no_text", "string", "null"),
        ("no_number", "number", "null"),
        ("no_list", "list(string)", "null"),
        ("no_map", "map(string)", "null"),
        ("no_object", "object({ days = number })", "null"),
        ("list", "list(string)", '["b", 1, "a", "b"]'),
        ("empty", "list(string)", "[]"),
        ("untyped", "list(any)", "[]"),
        ("mixed", "list(any)", '[1, "a"]'),
        ("numbers", "set(number)", '[10, "9", 100, 9]'),
        ("set", "set(string)", '["b", "10", "9", "B"]'),
        ("map", "map(string)", '{ b = 1, a = "x" }'),
        ("days", "map(number)", "{ a = 1, days = 30 }"),
        ("lists", "map(list(string))", '{ a = ["x"], b = [] }'),
        ("loose", "map(any)", '{ a = { days = 1 }, b = { days = "2" } }'),
        ("pair", "tuple([string, number])", '[1, "2"]'),
        ("none", "list(object({ days = number }))", "[]"),
        ("unordered", "set(object({ a = string }))", '[{ a = "z" }, { a = "b" }, { a = "z" }, { a = "m" }]'),
        (
            "rules",
            'list(object({ days = number, prefix = optional(string, "tmp/"), tags = optional(map(string)) }))',
            '[{ days = "2", prefix = null }, { days = 1, prefix = "a/", tags = { a = 1 } }]',
        ),
    ]
)


# Only OpenTofu gets the values of these variables. They represent values that Terraform knows and `import` cannot.
HIDDEN = {
    "hidden_text": "1",
    "hidden_number": 2,
    "hidden_list": ["b", "a"],
    "hidden_map": {"a": "x"},
    "hidden_null": None,
}
DEFINITIONS += "".join(f'variable "{name}" {{}}\n' for name in HIDDEN)


def listed(text):
    """Splits text into expressions, which are separated by line breaks or by ` ; `."""
    return [each for line in text.strip().splitlines() for each in line.split(" ; ")]


HEREDOCS = [
    f"{text}\n"
    for text in [
        "<<EOT\ntmp/\nEOT",
        "<<EOT\nEOT",
        "<<EOT\n\nEOT",
        '<<EOT\n  a "b" \\n ${var.text} $${c} %%{d}\n  EOT',
        "<<EOT\n${1}\nEOT",
        "<<-EOT\n    a\n      b\n    EOT",
        "<<-EOT\n    a\n\n  \n      \n    b\n  EOT",
        "<<-EOT\n  ${var.text}\n    b ${1} c\n  EOT",
        "<<-EOT\n  a ${1}\nb\nEOT",
        "<<-EOT\n${1}\n  b\nEOT",
        '<<-EOT\n\ta${"\\n  x"}\n\t\tb\n\tEOT',
        "<<-EOT\r\n  a\r\n\r\n   b\r\n  EOT\r",
        "<<EOT\nEOT2 # {\nEOT",
    ]
]

# `tagwright import` must be able to evaluate each of these expressions.
EVERYDAY = HEREDOCS + listed(r"""
var.flag ? "tmp/" : "old/" ; try(var.flag ? "tmp/" : "old/", "") ; "0" ? 1 : 2 ; true ? 1 : "a" ; false ? "a" : true
true ? [1] : [] ; true ? [1, "a"] : [] ; true ? { a = 1, b = "x" } : {} ; true ? 30 : null ; false ? var.set : ["b", "a"]
true ? var.rules : [] ; false ? var.map : {} ; false ? var.untyped : [{ a = 1 }] ; true ? toset(["a"]) : toset([])
var.no_object != null ? var.no_object.days : 5 ; var.no_object == null ? [] : [var.no_object.days]
var.no_object != null ? "${var.no_object.days}/" : "" ; var.no_object != null ? var.no_object.days * 2 : 5
var.no_list != null ? [for each in var.no_list : each] : [] ; var.nothing != null && var.nothing.on
var.nothing == null ? "" : var.nothing.a == 1 ? "x" : "y" ; var.nothing != null ? { a = var.nothing.a } : {}
try(var.record.absent, var.record.days) ; try(var.list[9], "none") ; can(var.nothing.a) ; can(tonumber("30 days"))
try(jsondecode(var.rules), var.rules) ; try([var.record.absent], []) ; try(flatten([var.record.absent]), [])
var.text ; var.number ; var.on ; var.list ; var.mixed ; var.numbers ; var.set ; var.map ; var.loose ; var.pair ; var.rules
1 + 2 * 3 ; 7 % 3 ; 10 / 4 ; -var.number ; "5" * 2 ; 1.5 * 1024 * 1024 ; 1e3 ; 1.50 ; 0.1 ; 5 * 1024 * 1024 * 1024 * 1024
1 == "1" ; "a" != "b" ; 2 >= 2 ; "10" > "9" ; !true || true && false ; var.empty == [] ; var.map != {} ; [1] == [1]
"a${1}${true}" ; "${var.list}" ; "$${a} %%{b}" ; "e\u0301" ; "Zürich/" ; { a = 1, a = 2 }.a ; { (var.text) = 1, "b c" : 2 }
[for index, each in var.list : "${index}${each}" if each != "a"] ; { for key, each in var.map : upper(key) => each }
{ for each in var.list : each => 1... } ; [for key, each in var.set : key] ; { for each in var.unordered : each.a => 1 }
var.record[*] ; var.record[*].days ; var.nothing[*] ; var.no_text[*] ; var.no_object[*].days ; "a"[*] ; var.set[*]
var.rules[*].prefix ; var.rules.*.days ; var.rules.*.days[0] ; var.none[*].days ; [[1], [2]][*][0] ; var.list.0 ; var.list["1"]
replace("a.csv", ".", "-") ; replace("ab", "", "-") ; replace("a_B 1", "/[^a-z0-9]+/", "-") ; replace("a/b/", "/", "-")
replace("logs-12", "/^(\\w+)-(\\d+)$/", "$2/$${1}x") ; replace("a//", "//+$/", "") ; replace("abc", "/b*/", "-")
regex("[a-z]+", "12ab") ; regex("(\\d+)-(.*)", "1-a") ; can(regex("^prod", "dev")) ; regexall("(?i)a|b", "Abc")
trim("/a/", "/") ; trimprefix("/in/", "/") ; trimsuffix("a//", "/") ; trimspace(" a\n") ; chomp("a\r\n\n")
split(",", "a,,b") ; split(",", "") ; split("", "ab") ; join("/", var.set) ; join("-", [1, true], ["c"])
substr("abcdef", 1, 3) ; substr("abcdef", -2, -1) ; substr("ab", 5, 1) ; substr("Zürich", 0, 2) ; strrev("abc")
startswith("ab", "a") ; endswith("ab", "a") ; strcontains("abc", "b") ; title("a b-c_d 1e") ; lower("ÄB") ; upper("äb")
format("%s-%d-%v %%", "a", 3, true) ; format("%03d|%-4s|%4s", 7, "a", "b") ; format("%[2]s%[1]s", "a", "b") ; format("%q", "a")
format("%d", "12") ; format("%v", 1.5) ; format("%s/%s", var.pair...) ; formatlist("%s/%s", var.list, "x") ; formatlist("%s", [])
max(3, 12) ; min([4, "2"]...) ; abs(-3) ; ceil(10 / 3) ; floor(365 / 12) ; ceil(31 * 1.1) ; floor(-0.5) ; pow(2, 10) ; signum(-4)
sum([1, 2, 3]) ; parseint("ff", 16) ; parseint("-010", 10) ; range(3) ; range(1, 10, 4) ; range(3, 0)
length("abc") ; length(var.map) ; length(var.unordered) ; element(["a", "b"], 3) ; slice(var.list, 1, 3) ; index(var.list, "a")
distinct(var.list) ; distinct([1, "1"]) ; compact(["a", "", null]) ; sort([10, 9, "a"]) ; reverse([1, "a"]) ; one([]) ; one(["a"])
zipmap(["a", "b"], [1, "x"]) ; coalescelist([], ["a"]) ; alltrue([true, "true"]) ; anytrue([]) ; contains(var.list, 1)
setunion(["b"], ["a", "b"]) ; setintersection(var.set, ["b"]) ; setsubtract(["a", "b"], ["a"]) ; setproduct(["a", "b"], [1, 2])
coalesce("", "a") ; coalesce(null, 1, "a") ; coalesce(var.no_number, 3) ; coalesce(var.no_list, []) ; coalesce(var.nothing, {})
concat([1], ["a"]) ; concat(tolist([1]), var.list) ; flatten([[1, [2]], var.set]) ; keys(var.map) ; values(var.record)
lookup(var.map, "c", 3) ; lookup(var.record, "days", null) ; lookup(var.lists, "c", []) ; lookup(var.days, "c", "5")
merge(var.map, { a = 1 }, null) ; merge([var.map, var.days]...) ; merge() ; tolist([1, "a"]) ; tomap({ a = 1, b = "x" })
toset([10, 9, 10]) ; toset(["b", 10, 9]) ; tostring(1.50) ; tonumber("010") ; tobool("true") ; tostring(null)
jsonencode({ b = [1, null], a = "<\"é\">\n" }) ; jsondecode("{\"a\": [1.0, true, null, \"\\u00e9\\/\"]}") ; jsondecode("null")
true ? "a" : var.hidden_text ; true ? 1 : "a${var.hidden_text}" ; false ? [var.hidden_text] : [] ; [1, var.hidden_text][0]
""")

# `tagwright import` is allowed to refuse these expressions. Some of them are errors in Terraform too.
TRICKY = listed(r"""
true ? 1 : true ; true ? "a" : [] ; true ? [1] : {} ; true ? [1, true] : [] ; null ? 1 : 2 ; "yes" ? 1 : 2 ; 1 ? 1 : 2
"True" ? 1 : 2 ; true ? 1 : upper({}.a) ; true ? 1 : "a${{}.a}" ; true ? [1] : ["a", {}.a] ; true ? 1 : [{}.a, "a"][1]
true ? var.list : var.set ; true ? ["b", 1] : var.numbers ; true ? { a = 1 } : { a = "x" } ; (true ? 1 : "a") == 1
false && {}.a ; {}.a && false ; true || null ; false && "a" ; false && [{}.a] ; [1, {}.a][0] ; length([{}.a])
1 / 3 ; 0.1 + 0.2 ; 0.1 * 10 ; 0.1 + 0.2 == 0.3 ; floor(0.29 * 100) ; ceil(1.1 * 10) ; 10 / 3 * 3 ; 1 / 0 ; 0 / 0 ; 5 % 0
-7 % 3 ; 7.5 % 2 ; -4 % 2 ; -0 ; 0 * -1 ; 0 - 0 ; 9007199254740993 ; 9007199254740992 + 1 ; 1e21 ; 1e-7 ; 1e-400 ; 1e15 + 0.001
123456789012345678901234567890 ; 1.00000000000000000001 == 1 ; 99999999999 * 99999999999 ; pow(2, 0.5) ; pow(10, 22) ; pow(0, 0)
tonumber("1e2") ; tonumber(" 1") ; tonumber("0x10") ; tonumber("1_000") ; tonumber("+1") ; tonumber(".5") ; tonumber("5.")
tonumber("Inf") > 1 ; tonumber("inf") > 1 ; tonumber("NaN") ; tonumber("infinity") ; tonumber("1p4") ; tonumber(true) ; tobool("1")
format("%v", 1000000) ; format("%v", 0.00001) ; format("%d", 1.5) ; format("%5.1f", 1.25) ; format("%x", 255) ; format("%05d", -3)
format("%s") ; format("a", 1) ; format("%", 1) ; format("%s", null) ; format("%v", null) ; format("%v", var.no_text) ; format("%05s", "a")
format("%v", [1]) ; format("%s", [1]) ; format("%.1s", "ab") ; format("%+d", 1) ; format("%[0]s", 1) ; format("%[2]s", 1, 2) ; format("%t", "1")
format("%5v|%5q|%5t", true, "a", true) ; format("%6v", [1]) ; formatlist("%s%s", [1], [1, 2]) ; formatlist("%s", var.no_list)
length("e\u0301\u0301") ; length("👍🏽") ; length("🇩🇪") ; length("\r\n") ; substr("👍🏽a", 1, 1) ; substr("abc", -1, 0) ; substr("abc", -9, 2)
upper("ß") ; lower("İ") ; lower("ΑΣ") ; upper("ǆ") ; upper("ƛ") ; title("élan ǆ") ; "\u212b" ; "${"e"}\u0301" ; split("", "e\u0301") ; "$$${1}"
{ "e\u0301" = 1 }["é"] ; trimspace("\u00a0a\u2003") ; "a ${~ "b" ~} c" ; "%{ if true }a%{ endif }" ; "a${null}" ; "${null}" ; "$$a %%b"
replace("ab", "/(a)/", "$1x") ; replace("ab", "/(?P<n>a)/", "$n") ; replace("a[b", "/[[:alpha:]]/", "") ; replace("a&b", "/[a&&b]/", "")
replace("aa", "/a**/", "") ; replace("a", "/(/", "") ; replace("a", "//", "-") ; replace("é", "/\\w/", "") ; replace("a{,2}", "/a{,2}/", "")
replace("ab", "/(a|)*/", "[$1]") ; replace("a", "/a/", "$") ; replace("a", "/a/", "$0$9") ; regex("(a)|(b)", "a") ; regexall("", "ab")
tolist(var.unordered) ; [for each in var.unordered : each.a] ; toset([[2], [1], [10]]) ; toset([true, false]) ; toset(["a", null])
tolist([1, true]) ; tomap({ a = 1, b = [] }) ; tolist("a") ; toset({}) ; tomap([]) ; tolist([{ a = 1 }, { b = "x" }]) ; tolist([null, [1]])
coalesce(1, true) ; coalesce("", null) ; coalesce([], ["a"]) ; coalesce(null, [1], ["a"]) ; concat(var.set, []) ; concat(null, [])
var.set[0] ; var.list[-1] ; var.list[0.5] ; var.list.a ; var.map[1] ; "a"[0] ; var.no_list[*] ; var.list[null] ; var.empty[*].a
element([], 0) ; element([1], -1) ; element(var.set, 0) ; slice([1], 0, 2) ; index([1], "1") ; one([1, 2]) ; sum([]) ; sum(["1"])
lookup(var.map, "a", []) ; lookup(var.record, "absent") ; lookup([], "a", 1) ; lookup(var.days, "a", "x") ; merge(var.no_text, {})
false ? [] : [var.no_object, var.record] ; [for each in [] : 1 if !var.hidden_list]
compact(var.none) ; range(1024) == [] ; range(1025) ; range(0, 1, 0.25) ; range(1, 1, 0) ; range(1, 5, -1) ; parseint(10, 10) ; parseint("Z", 62) ; parseint("+1", 2)
flatten([null]) ; flatten([var.no_list]) ; alltrue([null]) ; contains([null], null) ; zipmap(["a", "a"], [1, 2]) ; setunion([1], ["1"])
{ for each in var.list : each => 1 } ; [for each in [] : 1 if {}.a] ; [for each in null : 1] ; [for each in "a" : 1] ; { null = 1, true = 2 }
jsondecode("{\"a\": 1, \"a\": 2}") ; jsondecode("1e400") ; jsondecode("{a: 1}") ; jsondecode("1 2") ; jsondecode("") ; jsonencode("\u0008\u0001\u007f")
""")

# A grammar for random expressions, keyed by the type of the result. A capital letter in a form is replaced by an
# expression of that type: Text, Number, Boolean, List, Map or Anything. Forms with no such letter end the recursion.
FORMS = {
    "T": listed(r"""
"a" ; "b" ; "" ; "1" ; "10" ; "true" ; "a,b" ; "tmp/" ; " x y " ; "é" ; "days" ; var.text ; var.no_text ; var.flag
var.hidden_text
"${T}-${A}" ; lower(T) ; upper(T) ; title(T) ; trimspace(T) ; chomp(T) ; trim(T, T) ; trimprefix(T, T) ; trimsuffix(T, T)
strrev(T) ; substr(T, N, N) ; join(T, L) ; replace(T, T, T) ; replace(T, "/[a-z]|\\d*$/", T) ; tostring(A) ; jsonencode(A)
format("%s/%d", T, N) ; format("%v", A) ; format("%-3s%03d", A, N) ; format("%q", A) ; regex("\\w+", T) ; coalesce(T, A)
"""),
    "N": listed("""
0 ; 1 ; 2 ; 3 ; 10 ; -1 ; 0.5 ; 0.1 ; 1000000 ; var.number ; var.no_number ; var.hidden_number
(N + N) ; (N - N) ; (N * N) ; (N / N) ; (N % N) ; (-N) ; abs(N) ; ceil(N / N) ; floor(N * N) ; max(N, N) ; min(L...) ; pow(N, N)
signum(N) ; sum(L) ; length(A) ; index(L, A) ; tonumber(A) ; parseint(T, 10) ; coalesce(N, A)
"""),
    "B": listed("""
true ; false ; var.on ; var.flag
(!B) ; (B && B) ; (B || B) ; (A == A) ; (L == L) ; (M != M) ; (A != null) ; (N < N) ; can(A) ; tobool(A) ; contains(L, A)
startswith(T, T) ; endswith(T, T) ; strcontains(T, T) ; alltrue(L) ; anytrue([B, B])
"""),
    "L": listed("""
[] ; ["a"] ; [2, 1] ; ["b", "a"] ; var.list ; var.empty ; var.untyped ; var.mixed ; var.no_list ; var.set ; var.numbers
var.rules ; var.none ; var.pair ; var.unordered ; var.hidden_list
[A] ; [A, A] ; [T, N] ; [M, M] ; [L, L] ; tolist(L) ; toset(L) ; concat(L, L) ; flatten([L, A]) ; distinct(L) ; compact(L) ; sort(L)
reverse(L) ; slice(L, 0, N) ; keys(M) ; values(M) ; split(T, T) ; range(N) ; range(N, N, N) ; coalescelist(L, L) ; coalesce(L, L)
setunion(L, L) ; setintersection(L, L) ; setsubtract(L, L) ; setproduct(L, L) ; formatlist("%s%v", L, A) ; (A)[*] ; (L)[*].days
[for k, v in L : [k, v]] ; [for k, v in M : v if B] ; [for v in L : A if v != A] ; regexall("(.),?", T)
"""),
    "M": listed("""
{} ; { a = 1 } ; { a = "x", b = 2 } ; var.map ; var.days ; var.lists ; var.loose ; var.record ; var.no_map ; var.no_object
var.hidden_map
{ a = A } ; { a = A, b = A } ; { days = N } ; { (T) = A } ; tomap(M) ; merge(M, M) ; zipmap(L, L) ; coalesce(M, M)
{ for k, v in L : k => v } ; { for k, v in M : T => v... }
"""),
    "A": listed("""
null ; var.nothing ; {}.a ; var.hidden_null
(L)[N] ; (M)[T] ; (M).a ; element(L, N) ; one(L) ; lookup(M, T, A) ; lookup(M, "a", A) ; coalesce(A, A) ; try(A, A) ; (B ? A : A)
jsondecode(jsonencode(A))
"""),
}
HOLE = re.compile(r"\b[TNBLMA]\b")


def composed(dice, sort, depth):
    # Sometimes use a value of the wrong type, to exercise type conversions and errors.
    if sort == "A" or dice.random() < 0.08:
        sort = dice.choice("TNBLLMMA")
    if depth > 0 and dice.random() < 0.2:
        form = dice.choice([f"(B ? {sort} : {sort})", f"(B ? {sort} : {sort})", f"try({sort}, {sort})"])
    else:
        descends = depth > 0 and dice.random() < 0.8
        form = dice.choice([form for form in FORMS[sort] if bool(HOLE.search(form)) == descends])
    return HOLE.sub(lambda hole: composed(dice, hole[0], depth - 1), form)


def random_expressions(seed, count):
    dice = random.Random(seed)
    return [composed(dice, "A", dice.choice([1, 2, 2, 3, 4])) for _ in range(count)]
