//! Arithmetic that matches Terraform's. Terraform's numbers have 512 bits of precision and an `f64` has 53. A result is
//! a `Data::Number` only if it prints exactly as in Terraform. Any other result is `Data::Inexact` or an error.

use crate::import::obstacle::Obstacle;
use crate::import::value::{Data, Evaluated};

/// 2^53. An `f64` represents every whole number below this exactly.
const WHOLE_LIMIT: f64 = 9_007_199_254_740_992.0;
/// A decimal with at most this many significant digits prints unchanged after a round trip through `f64`.
const SURE_DIGITS: usize = 15;

fn imprecise() -> Obstacle {
    Obstacle::unsure("this number's last digits")
}

/// True for -0.0. This module never treats -0.0 as exact, because Terraform prints it as "-0" rather than "0".
fn is_negative_zero(number: f64) -> bool {
    number == 0.0 && number.is_sign_negative()
}

/// True if the number certainly has no rounding error in binary. For example, 1.5 is exact and 0.1 is not.
fn is_exact(number: f64) -> bool {
    let is_whole = number.fract() == 0.0 && number.abs() < WHOLE_LIMIT;
    let is_short_fraction = (number * 1024.0).fract() == 0.0 && number.abs() < 1e5;
    (is_whole || is_short_fraction) && !is_negative_zero(number)
}

pub fn exact(number: f64) -> Evaluated<Data> {
    if is_exact(number) { Ok(Data::Number(number)) } else { Err(imprecise()) }
}

/// Parses a number literal or a numeric string. Fails unless the result would print the same as in Terraform.
pub fn parse(text: &str) -> Evaluated<f64> {
    // Report the text as invalid only if Terraform would certainly reject it. Terraform accepts unusual numbers such as
    // "Inf" and "1p4".
    let may_be_number = text.chars().all(|c| c.is_ascii_digit() || "+-._eEpPIinf".contains(c))
        && (text.contains(|c: char| c.is_ascii_digit()) || text.contains("nf"));
    if !may_be_number {
        return Err(Obstacle::invalid("expected a number"));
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

/// Classifies the result of an operation as exact or inexact. `rounding_error` is the amount lost to rounding.
fn computed(left: f64, right: f64, result: f64, rounding_error: f64) -> Evaluated<Data> {
    if is_exact(left) && is_exact(right) && is_exact(result) && rounding_error == 0.0 {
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

/// Checks that an inexact number is safe to pass to `ceil` or `floor`. Fails if it is very close to a whole number,
/// such as 2.9999999, because a rounding error could then change the result.
pub fn between_wholes(approximate: f64) -> Evaluated<f64> {
    if (approximate - approximate.round()).abs() > 1e-5 { Ok(approximate) } else { Err(imprecise()) }
}
