//! Terraform's numeric functions.

use std::num::IntErrorKind;

use super::FunctionCall;
use crate::import::hcl::convert::{items, number, type_error, whole_number};
use crate::import::hcl::numbers::{self, exact};
use crate::import::value::{Data, Evaluated, Val, ValueType};

const MAX_RANGE: usize = 1024;

fn rounded(value: &Val, round: fn(f64) -> f64) -> Evaluated<Data> {
    let number = if let Data::Inexact(about) = value.data { numbers::between_wholes(about)? } else { number(value)? };
    // Adding 0 turns -0 into 0.
    exact(round(number) + 0.0)
}

impl FunctionCall<'_> {
    pub(super) fn math_function(&self) -> Evaluated<Option<Val>> {
        let number = match (self.name, self.arguments) {
            ("abs", [value]) => Data::Number(number(value)?.abs()),
            ("ceil", [value]) => rounded(value, f64::ceil)?,
            ("floor", [value]) => rounded(value, f64::floor)?,
            ("signum", [value]) => Data::Number(whole_number(value)?.signum() as f64),
            ("max", _) => self.extreme(f64::max)?,
            ("min", _) => self.extreme(f64::min)?,
            ("pow", [base, power]) => self.pow(whole_number(base)?, whole_number(power)?)?,
            ("sum", [list]) => self.sum(items(list)?)?,
            ("parseint", [digits, base]) => self.parseint(digits, whole_number(base)?)?,
            ("range", _) => return self.range().map(Some),
            _ => return Ok(None),
        };
        Ok(Some(Val::new(self.at, number)))
    }

    fn extreme(&self, pick: fn(f64, f64) -> f64) -> Evaluated<Data> {
        let all: Vec<_> = self.arguments.iter().map(number).collect::<Evaluated<_>>()?;
        all.into_iter().reduce(pick).map(Data::Number).ok_or_else(|| self.fails("needs at least one number"))
    }

    fn pow(&self, base: i64, power: i64) -> Evaluated<Data> {
        let result = u32::try_from(power).ok().and_then(|power| base.checked_pow(power));
        exact(result.ok_or_else(|| self.unsure("for these numbers"))? as f64)
    }

    fn sum(&self, items: &[Val]) -> Evaluated<Data> {
        if items.is_empty() {
            return Err(self.fails("needs at least one number"));
        }
        let mut total = Val::count(self.at, 0);
        for item in items {
            total = Val::new(self.at, numbers::add(number(&total)?, number(item)?)?);
        }
        number(&total).map(Data::Number)
    }

    fn parseint(&self, digits: &Val, base: i64) -> Evaluated<Data> {
        let Data::Text(digits) = &digits.data else { return Err(type_error(digits, "text")) };
        if !(2..=36).contains(&base) {
            return Err(self.unsure("in this base"));
        }
        match i64::from_str_radix(digits, base as u32) {
            Ok(number) => exact(number as f64),
            Err(error) if matches!(error.kind(), IntErrorKind::Empty | IntErrorKind::InvalidDigit) => {
                Err(self.fails("was called with text that is not a whole number"))
            }
            Err(_) => Err(self.unsure("for such a large number")),
        }
    }

    fn range(&self) -> Evaluated {
        let numbers: Vec<_> = self.arguments.iter().map(whole_number).collect::<Evaluated<_>>()?;
        let (start, end, step) = match numbers[..] {
            [end] => (0, end, if end < 0 { -1 } else { 1 }),
            [start, end] => (start, end, if end < start { -1 } else { 1 }),
            [start, end, step] if step != 0 && (end - start).signum() != -step.signum() => (start, end, step),
            _ => return Err(self.unsure("with these arguments")),
        };
        let length = start.abs_diff(end).div_ceil(step.unsigned_abs());
        if length > MAX_RANGE as u64 {
            return Err(self.fails(&format!("exceeds Terraform's limit of {MAX_RANGE} values")));
        }
        self.budget.spend(self.at, length as usize)?;
        let items = (0..length as i64).map(|index| Val::number(self.at, (start + index * step) as f64));
        Ok(self.list(ValueType::Number, items))
    }
}
