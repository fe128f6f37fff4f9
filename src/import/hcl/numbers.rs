//! Terraform's numbers have 512 bits and ours 53. A number here always prints as it does there; any other is inexact.

use crate::import::obstacle::Obstacle;
use crate::import::value::{Data, Evaluated};

/// 2^53, below which every whole number is exact.
const WHOLE_LIMIT: f64 = 9_007_199_254_740_992.0;
/// A decimal of this many digits prints as it was written.
const SURE_DIGITS: usize = 15;

fn imprecise() -> Obstacle {
    Obstacle::unsure("this number's last digits")
}

/// Terraform prints it as "-0".
fn is_negative_zero(number: f64) -> bool {
    number == 0.0 && number.is_sign_negative()
}

/// Whether binary holds this number with no rounding, as it does 1.5 and not 0.1.
fn is_exact(number: f64) -> bool {
    let is_whole = number.fract() == 0.0 && number.abs() < WHOLE_LIMIT;
    let is_short_fraction = (number * 1024.0).fract() == 0.0 && number.abs() < 1e5;
    (is_whole || is_short_fraction) && !is_negative_zero(number)
}

pub fn exact(number: f64) -> Evaluated<Data> {
    if is_exact(number) { Ok(Data::Number(number)) } else { Err(imprecise()) }
}

/// A number as a file or a string has it.
pub fn parse(text: &str) -> Evaluated<f64> {
    // Terraform also reads "Inf" and "1p4".
    let may_be_number = text.chars().all(|c| c.is_ascii_digit() || "+-._eEpPIinf".contains(c))
        && (text.contains(|c: char| c.is_ascii_digit()) || text.contains("nf"));
    if !may_be_number {
        return Err(Obstacle::invalid("a number is needed here"));
    }
    let number: f64 = text.parse().map_err(|_| Obstacle::unsure("whether this text is a number"))?;
    let is_whole = text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
    let digits = text.split(['e', 'E']).next().unwrap_or_default().replace(['+', '-', '.'], "");
    let is_sure = match digits.trim_matches('0').len() {
        0 => !is_negative_zero(number) && text.len() <= SURE_DIGITS,
        length => (is_whole || length <= SURE_DIGITS) && (1e-9..WHOLE_LIMIT).contains(&number.abs()),
    };
    if is_sure { Ok(number) } else { Err(imprecise()) }
}

/// `lost` is what rounding took from `result`.
fn computed(left: f64, right: f64, result: f64, lost: f64) -> Evaluated<Data> {
    if is_exact(left) && is_exact(right) && is_exact(result) && lost == 0.0 {
        Ok(Data::Number(result))
    } else if [left, right, result].iter().all(|number| number.abs() < 1e9) {
        Ok(Data::Inexact(result))
    } else {
        Err(imprecise())
    }
}

pub fn add(left: f64, right: f64) -> Evaluated<Data> {
    let sum = left + right;
    computed(left, right, sum, (sum - left - right).abs() + (sum - right - left).abs())
}

pub fn subtract(left: f64, right: f64) -> Evaluated<Data> {
    add(left, 0.0 - right)
}

pub fn multiply(left: f64, right: f64) -> Evaluated<Data> {
    let product = left * right;
    computed(left, right, product, left.mul_add(right, -product))
}

pub fn divide(left: f64, right: f64) -> Evaluated<Data> {
    let quotient = left / right;
    computed(left, right, quotient, quotient.mul_add(right, -left))
}

pub fn remainder(left: f64, right: f64) -> Evaluated<Data> {
    if left.fract() == 0.0 && right.fract() == 0.0 { exact(left % right) } else { Err(imprecise()) }
}

pub fn negate(number: f64) -> Evaluated<Data> {
    if number == 0.0 { Err(imprecise()) } else { Ok(Data::Number(-number)) }
}

/// An inexact number that its last digits cannot take across a whole one, for `ceil` and `floor`.
pub fn between_wholes(about: f64) -> Evaluated<f64> {
    if (about - about.round()).abs() > 1e-5 { Ok(about) } else { Err(imprecise()) }
}
