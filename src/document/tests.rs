use serde_json::{Value as Json, json};

use super::*;

fn json(text: &str) -> Json {
    from_text(text, Limits::TYPED).unwrap_or_else(|mistakes| panic!("{}", mistakes.summary("text")))
}

fn refusal(text: &str) -> String {
    from_text::<Json>(text, Limits::TYPED).expect_err("it was accepted").summary("f")
}

#[test]
fn files_as_people_save_them_read_alike() {
    let clean = json!({"a": ["Zürich", 1], "b": {"c": "x y"}});
    for text in [
        "a: [Zürich, 1]\nb: {c: x y}",
        "\u{feff}---\r\na:  \r\n  - Zürich \r\n  - 1\r\nb:\r\n  c: x y\t\r\n...\r\n",
        "{\n\t\"a\":\t[\"Z\\u00fcrich\",1],\n\t\"b\": {\n\t\t\"c\": \"x y\"\n\t}\n}\n",
        "\n  {\"a\":[\"Zürich\",1],\"b\":{\"c\":\"x y\"}}",
        "# note\na: [Zürich, 1]\nb: {c: x y}\n---\n",
    ] {
        assert_eq!(json(text), clean, "{text:?}");
    }
}

#[test]
fn json_escapes_read_as_json_reads_them() {
    let text = r#"{"a": "\ud840\udc0b \/ \\ud840 \"q\"", "b": "\t"}"#;
    assert_eq!(json(text), serde_json::from_str::<Json>(text).unwrap());
}

#[test]
fn utf16_decodes_and_other_encodings_are_named() {
    let units = || "\u{feff}a: é".encode_utf16();
    assert_eq!(decode(units().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), Limits::TYPED).unwrap(), "a: é");
    assert_eq!(decode(units().flat_map(u16::to_be_bytes).collect::<Vec<_>>(), Limits::TYPED).unwrap(), "a: é");
    let latin1 = decode(b"a: 1\nb: \xe9".into(), Limits::TYPED).unwrap_err();
    assert_eq!(latin1.one_line("f").split(';').collect::<Vec<_>>()[1], " save it as UTF-8");
    assert_eq!((latin1.span.line, latin1.span.column), (2, 4));
}

#[test]
fn a_key_beside_a_merge_wins_and_the_first_merge_wins() {
    let merged = json("x: &x {a: 1, b: 1}\ny: &y {b: 2, c: 2}\nz: {a: 0, <<: [*x, *y]}");
    assert_eq!(merged["z"], json!({"a": 0, "b": 1, "c": 2}));
}

#[test]
fn mistakes_name_their_place_and_cause() {
    for (text, expected) in [
        ("a: 1\na: 2", "f:2:1: the key `a` is repeated"),
        ("{\"a\": 1, \"a\": 2}", "f:1:10: the key `a` is repeated"),
        ("a: x\na: y", "`a: [x, y]`"),
        ("a:\n\tb: 1", "f:2:1: YAML does not allow a tab"),
        ("a:\n  b: 1\n\tc: 1", "f:3:1: YAML does not allow a tab"),
        ("a: “logs/”", "f:1:4: smart quotes"),
        ("{“a”: 1}", "smart quotes"),
        ("a:\u{a0}1\nb: 2", "non-breaking space"),
        ("```yaml\na: 1\n```", "code fence"),
        ("// note\n{\n\"a\": 1\n}", "does not start a comment"),
        ("a: *-logs", "starts with `*`"),
        ("a: {b: ${name}}", "holds `${…}` in quotes"),
        ("a: !Ref b", "the YAML tag `!Ref`"),
        ("a: 1\n---\nb: 2", "f:3:1: a second document"),
        ("a: 1\0b: 2", "NUL"),
        ("a: &a [*a]", "inside the value"),
        ("# to do\n", "blank"),
    ] {
        assert!(refusal(text).contains(expected), "{text:?}: {}", refusal(text));
    }
}

#[test]
fn text_past_the_limits_is_refused() {
    let doubling: String = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    let deepening: String = (1..99).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1)).collect();
    assert!(refusal(&format!("a0: &a0 x\n{doubling}")).contains("aliases expanded"));
    assert!(refusal(&format!("a0: &a0 x\n{deepening}")).contains("nesting"));
    assert!(refusal(&"[".repeat(100)).contains("nesting"));
    assert!(refusal(&format!("a: &a {}\nb: [{}]", "x".repeat(500_000), "*a,".repeat(20))).contains("aliases expanded"));
    assert!(refusal(&"#".repeat((1 << 20) + 1)).contains("1 MiB"));
}

#[test]
fn emitted_text_reads_back_the_same() {
    let texts = [
        "",
        "true",
        "No",
        "null",
        "~",
        "010",
        "1e3",
        "a: b",
        "a #b",
        "*x",
        " x ",
        "x\ny",
        "\\\"",
        "é\u{202e}",
        "<<",
        "“q”",
    ];
    let value = json!({"list": texts, "nested": [{"map": texts.map(|text| json!({text: text}))}], "empty": {}});
    assert_eq!(json(&emit::yaml(&value)), value);
}

#[test]
fn text_in_a_message_cannot_steer_a_terminal() {
    assert_eq!(quoted("a\u{1b}[2J\n\u{202e}"), r"`a\u{1b}[2J\n\u{202e}`");
}
