//! Compares random patterns with plain regexes that should match the same values.

use super::{Glob, Regexes};

#[test]
fn globs_agree_with_the_regexes_that_they_stand_for() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let pieces = [("a", "a"), ("é", "é"), ("*", ".*"), ("?", "."), (r"\*", r"\*")];
        let chosen: Vec<_> = (0..random.usize(..5)).filter_map(|_| random.choice(pieces)).collect();
        let (glob, regex): (String, String) = chosen.into_iter().unzip();
        let value: String = (0..random.usize(..6)).filter_map(|_| random.choice(['a', 'é', '*'])).collect();
        let expected = regex_lite::Regex::new(&format!("^{regex}$")).unwrap().is_match(&value);
        assert_eq!(Glob::new(&glob).unwrap().matches(&value), expected, "{glob} on {value}");
    }
}

#[test]
fn the_quick_check_before_a_regex_never_hides_a_match() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut matched = 0;
    let pieces = [
        "a", "b", "ab", "ba", "?", "*", "+", "{0,2}", "|", "(", ")", "(?i)", "(?:", "(?x)", " ", "[ab]", "[]a]",
        "[)(]", ".", r"\w", r"\x61", "A",
    ];
    for _ in 0..12_000 {
        let text: String = (0..random.usize(1..7)).filter_map(|_| random.choice(pieces)).collect();
        let Ok(pattern) = Regexes::default().compile(&text) else { continue };
        let plain = regex_lite::Regex::new(&format!("^(?:{text})$")).unwrap();
        for _ in 0..20 {
            let value: String = (0..random.usize(..5)).filter_map(|_| random.choice(['a', 'b'])).collect();
            assert_eq!(pattern.matches(&value), plain.is_match(&value), "{text} on {value}");
            matched += usize::from(plain.is_match(&value));
        }
    }
    assert!(matched > 1000, "{matched}");
    for stacked in ["holds+*", "holds+?*", "holds{1}{0}", "holds+{0,1}"] {
        assert!(Regexes::default().compile(stacked).unwrap().matches("hold"), "{stacked}");
    }
}
